#include "http/fields.h"

#include "http/scan.h"

void http_fields_add(struct writer *fields, struct slice name, struct slice value)
{
    writer_slice(fields, name);
    writer_char(fields, '\0');
    writer_slice(fields, value);
    writer_char(fields, '\0');
}

void http_fields_add_head(struct writer *fields, const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++) {
        if (http_head_passes_on(head, head->fields[i].name))
            http_fields_add(fields, head->fields[i].name, head->fields[i].value);
    }
}

struct http_field http_fields_next(struct slice *fields)
{
    struct slice name = slice_cut(fields, '\0');

    return (struct http_field){name, slice_cut(fields, '\0')};
}

size_t http_fields_find(struct slice fields, const char *name, struct slice *value)
{
    size_t count = 0;

    while (fields.length > 0) {
        struct http_field field = http_fields_next(&fields);

        if (slice_equals_nocase(field.name, name)) {
            *value = field.value;
            count++;
        }
    }
    return count;
}

bool http_field_is_valid(struct http_field field)
{
    for (size_t i = 0; i < field.name.length; i++) {
        if (!http_scan_is_token(field.name.data[i]))
            return false;
    }
    for (size_t i = 0; i < field.value.length; i++) {
        if (!http_scan_is_text(field.value.data[i]))
            return false;
    }
    return field.name.length > 0;
}

static char as_in_a_variable(char byte)
{
    return (char)(byte == '-' || byte == '.' ? '_' : ascii_lower(byte));
}

bool http_field_may_be_taken_for(struct slice name, const char *lower_case)
{
    size_t same = 0;

    while (same < name.length && as_in_a_variable(name.data[same]) == as_in_a_variable(lower_case[same]))
        same++;
    return same == name.length && !lower_case[same];
}

void http_fields_write(struct slice fields, struct writer *writer)
{
    while (fields.length > 0)
        http_field_write(http_fields_next(&fields), writer);
}

void http_field_write(struct http_field field, struct writer *writer)
{
    writer_slice(writer, field.name);
    writer_text(writer, ": ");
    writer_slice(writer, field.value);
    writer_text(writer, "\r\n");
}
