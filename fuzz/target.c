#include "fuzz/target.h"

#include <stdio.h>
#include <string.h>

#define PART_END "\n----\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target_run((struct slice){size ? (const char *)data : "", size});
    return 0;
}

/* Standard error is where the code under test complains, and scripts/fuzz closes it. */
void target_fail(const char *property, const char *file, int line)
{
    printf("%s:%d: this does not hold: %s\n", file, line, property);
    fflush(stdout);
    abort();
}

uint8_t target_take_byte(struct slice *input)
{
    uint8_t byte = input->length > 0 ? (uint8_t)input->data[0] : 0;

    *input = slice_after(*input, 1);
    return byte;
}

struct slice target_take_part(struct slice *input)
{
    const char *end = memmem(input->data, input->length, PART_END, strlen(PART_END));
    struct slice part = slice_first(*input, end ? (size_t)(end - input->data) : input->length);

    *input = slice_after(*input, part.length + strlen(PART_END));
    return part;
}

struct slice target_take_piece(struct slice *stream, uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    size_t most = *seed >> 31 ? 4 : stream->length / 2 + 1;
    struct slice piece = slice_first(*stream, 1 + (*seed >> 8) % most);

    *stream = slice_after(*stream, piece.length);
    return piece;
}

bool target_is_same(struct slice one, struct slice other)
{
    return one.length == other.length && (one.length == 0 || memcmp(one.data, other.data, one.length) == 0);
}

bool target_contains(struct slice text, const char *part)
{
    return text.length > 0 && memmem(text.data, text.length, part, strlen(part));
}
