/*
 * A cursor over a peer's bytes that cannot leave them. A read past the end gives zeros and marks the reader
 * as failed for good, so a parser reads like its format and checks once.
 */
#pragma once

#include "base/slice.h"

struct reader {
    struct slice rest;
    bool failed;
};

struct reader reader_of(struct slice bytes);

/* Integers are big-endian. */
uint8_t reader_u8(struct reader *reader);
uint16_t reader_u16(struct reader *reader);
uint32_t reader_u32(struct reader *reader);

/* A reader over the next bytes, which the parent skips. If they are not there, both have failed. */
struct reader reader_take(struct reader *reader, size_t count);

/* The same, for bytes that follow their own 8-bit, 16-bit or 32-bit length. */
struct reader reader_vector8(struct reader *reader);
struct reader reader_vector16(struct reader *reader);
struct reader reader_vector32(struct reader *reader);

/* False once the reader has failed, so a loop on it ends. */
bool reader_has_more(const struct reader *reader);

/* Every read succeeded, and no byte is left over. */
MUST_USE bool reader_is_spent(const struct reader *reader);
