#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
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

void writer_printable(struct writer *writer, struct slice text)
{
    while (text.length > 0) {
        ucs4_t character;
        int size = u8_mbtoucr(&character, (const uint8_t *)text.data, text.length);
        bool is_plain = size > 0 && character >= ' ' && (character < 0x7f || character > 0x9f);

        if (is_plain)
            writer_slice(writer, slice_first(text, (size_t)size));
        else
            writer_format(writer, "\\x%02x", (uint8_t)text.data[0]);
        text = slice_after(text, is_plain ? (size_t)size : 1);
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
