#include "base/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistr.h>

const char *json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

json_int_t json_number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

json_t *json_append_or_fail(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *json_from_strings(struct string_list list)
{
    json_t *array = json_array();

    for (size_t i = 0; i < list.count; i++)
        array = json_append_or_fail(array, json_string(list.items[i]));
    return array;
}

struct string_list json_to_strings(const json_t *array)
{
    struct string_list list = {0};

    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));

        if (text)
            STRING_LIST_ADD(&list, arena_string(text));
    }
    return list;
}

json_t *json_from_any_text(struct slice bytes)
{
    uint8_t *text = malloc(3 * bytes.length + 1);
    size_t length = 0;

    for (size_t at = 0; text && at < bytes.length;) {
        ucs4_t character;

        at += (size_t)u8_mbtouc(&character, (const uint8_t *)bytes.data + at, bytes.length - at);
        length += (size_t)u8_uctomb(text + length, character, 4);
    }
    json_t *string = json_stringn((const char *)text, length);

    free(text);
    return string;
}

json_t *json_from_entries(struct string_list entries)
{
    json_t *object = json_object();

    for (size_t i = 0; i < entries.count; i++) {
        struct slice value = slice_of(entries.items[i]);
        const char *name = arena_copy(slice_cut(&value, '='));

        json_object_set_new(object, name, json_string(value.data));
    }
    return object;
}

struct string_list json_to_entries(json_t *object)
{
    struct string_list entries = {0};
    const char *name;
    json_t *value;

    json_object_foreach (object, name, value)
        STRING_LIST_ADD(&entries, arena_format("%s=%s", name, json_text(object, name)));
    return entries;
}

json_t *json_from_bytes(const char *bytes)
{
    char *text = arena_alloc(3 * strlen(bytes) + 1);

    for (char *end = text; *bytes; bytes++) {
        if (*bytes > ' ' && *bytes <= '~' && *bytes != '%')
            *end++ = *bytes;
        else
            end += snprintf(end, sizeof "%00", "%%%02X", (unsigned char)*bytes);
    }
    return json_string(text);
}

const char *json_to_bytes(const json_t *string)
{
    struct slice text = {json_string_value(string), json_string_length(string)};
    char *bytes = arena_alloc(text.length + 1);

    return slice_percent_decode(text, bytes, text.length + 1) ? bytes : "";
}

static json_malloc_t usual_allocator;
static bool has_allocation_failed;

static void *allocate_until_a_failure(size_t size)
{
    void *block = has_allocation_failed ? NULL : usual_allocator(size);

    has_allocation_failed = !block;
    return block;
}

/* If one allocation fails and the next does not, jansson drops a byte of a string, or reads past its end. */
json_t *json_parse(struct slice text, size_t flags)
{
    json_free_t release;

    json_get_alloc_funcs(&usual_allocator, &release);
    json_set_alloc_funcs(allocate_until_a_failure, release);
    has_allocation_failed = false;
    json_t *parsed = json_loadb(text.data, text.length, flags, NULL);

    json_set_alloc_funcs(usual_allocator, release);
    return parsed;
}
