#include "base/reader.h"

struct reader reader_of(struct slice bytes)
{
    return (struct reader){.rest = bytes};
}

struct reader reader_take(struct reader *reader, size_t count)
{
    if (reader->failed || count > reader->rest.length) {
        *reader = (struct reader){.rest = slice_of(""), .failed = true};
        return *reader;
    }
    struct reader part = reader_of(slice_first(reader->rest, count));
    reader->rest = slice_after(reader->rest, count);
    return part;
}

static uint32_t read_integer(struct reader *reader, size_t size)
{
    struct slice bytes = reader_take(reader, size).rest;
    uint32_t value = 0;

    for (size_t i = 0; i < bytes.length; i++)
        value = value << 8 | (uint8_t)bytes.data[i];
    return value;
}

uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)read_integer(reader, 1);
}

uint16_t reader_u16(struct reader *reader)
{
    return (uint16_t)read_integer(reader, 2);
}

uint32_t reader_u32(struct reader *reader)
{
    return read_integer(reader, 4);
}

struct reader reader_vector8(struct reader *reader)
{
    return reader_take(reader, reader_u8(reader));
}

struct reader reader_vector16(struct reader *reader)
{
    return reader_take(reader, reader_u16(reader));
}

struct reader reader_vector32(struct reader *reader)
{
    return reader_take(reader, reader_u32(reader));
}

bool reader_has_more(const struct reader *reader)
{
    return reader->rest.length > 0;
}

bool reader_is_spent(const struct reader *reader)
{
    return !reader->failed && reader->rest.length == 0;
}
