#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

bool writer_grow(struct writer *writer, size_t more)
{
    if (more < writer->capacity - writer->length)
        return true;
    size_t capacity = 2 * writer->length + more + 1;
    char *data = realloc(writer->data, capacity);

    if (data) {
        writer->data = data;
        writer->capacity = capacity;
    }
    return data != NULL;
}

void writer_slice(struct writer *writer, struct slice bytes)
{
    if (bytes.length > writer->capacity - writer->length)
        writer->failed = true;
    if (writer->failed || bytes.length == 0)
        return;
    memcpy(writer->data + writer->length, bytes.data, bytes.length);
    writer->length += bytes.length;
}

void writer_char(struct writer *writer, char byte)
{
    writer_slice(writer, (struct slice){&byte, 1});
}

void writer_number(struct writer *writer, uint64_t number)
{
    char digits[20];
    size_t start = sizeof digits;

    do {
        digits[--start] = (char)('0' + number % 10);
    } while (number /= 10);
    writer_slice(writer, (struct slice){digits + start, sizeof digits - start});
}

void writer_format(struct writer *writer, const char *format, ...)
{
    size_t room = writer->capacity - writer->length;
    va_list arguments;

    if (writer->failed)
        return;
    va_start(arguments, format);
    int needed = vsnprintf(writer->data + writer->length, room, format, arguments);
    va_end(arguments);
    if (needed < 0 || (size_t)needed >= room)
        writer->failed = true;
    else
        writer->length += (size_t)needed;
}

/* It steers the display, as U+202E does, or it shows nothing, so that two different names look the same. */
static bool is_hidden(ucs4_t character)
{
    const uint32_t categories =
        UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp;

    if (character < 0x7f)
        return character < ' ';
    return uc_is_general_category_withtable(character, categories) ||
           uc_is_property_default_ignorable_code_point(character);
}

void writer_printable(struct writer *writer, struct slice text)
{
    while (text.length > 0) {
        ucs4_t character;
        int size = u8_mbtoucr(&character, (const uint8_t *)text.data, text.length);
        bool is_plain = size > 0 && !is_hidden(character);

        if (is_plain)
            writer_slice(writer, slice_first(text, (size_t)size));
        else
            writer_format(writer, "\\x%02x", (uint8_t)text.data[0]);
        text = slice_after(text, is_plain ? (size_t)size : 1);
    }
}

void writer_printable_json(struct writer *writer, struct slice json)
{
    while (json.length > 0) {
        ucs4_t character;
        size_t size = (size_t)u8_mbtouc(&character, (const uint8_t *)json.data, json.length);

        if (!is_hidden(character))
            writer_slice(writer, slice_first(json, size));
        else if (character <= 0xffff)
            writer_format(writer, "\\u%04x", character);
        else /* a surrogate pair: RFC 8259, section 7 */
            writer_format(writer, "\\u%04x\\u%04x", 0xd800 + ((character - 0x10000) >> 10),
                          0xdc00 + (character & 0x3ff));
        json = slice_after(json, size);
    }
}

static bool is_plain_in_json(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '\\' && byte != '"';
}

void writer_json_string(struct writer *writer, struct slice bytes)
{
    writer_char(writer, '"');
    for (size_t plain; bytes.length > 0; bytes = slice_after(bytes, plain + 1)) {
        for (plain = 0; plain < bytes.length && is_plain_in_json(bytes.data[plain]);)
            plain++;
        writer_slice(writer, slice_first(bytes, plain));
        if (plain < bytes.length && bytes.data[plain] == '"')
            writer_text(writer, "\\\"");
        else if (plain < bytes.length)
            writer_format(writer, "\\\\x%02x", (uint8_t)bytes.data[plain]);
    }
    writer_char(writer, '"');
}

struct slice writer_result(const struct writer *writer)
{
    return (struct slice){writer->data, writer->length};
}
