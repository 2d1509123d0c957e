/* Appends to memory of a fixed size. What does not fit is left out whole, and the failure sticks. */
#pragma once

#include "base/slice.h"

struct writer {
    char *data;
    size_t capacity;
    size_t length;
    bool failed;
};

#define WRITER_OVER(array) ((struct writer){.data = (array), .capacity = sizeof(array)})

/* For a writer that started as all zeros, and whose owner frees `data`: makes room for `more` bytes. */
MUST_USE bool writer_grow(struct writer *writer, size_t more);

void writer_slice(struct writer *writer, struct slice bytes);
void writer_char(struct writer *writer, char byte);
void writer_number(struct writer *writer, uint64_t number);
PRINTF_LIKE(2) void writer_format(struct writer *writer, const char *format, ...);

static inline void writer_text(struct writer *writer, const char *text)
{
    writer_slice(writer, slice_of(text));
}

/*
 * For a terminal: each byte of broken UTF-8, of a control character, of a line or paragraph separator, and of
 * a character that is invisible or sets the direction becomes \xNN. Other text stays readable.
 */
void writer_printable(struct writer *writer, struct slice text);

/* For valid JSON on one line: the same characters become \uNNNN, so its value stays. It can grow sixfold. */
void writer_printable_json(struct writer *writer, struct slice json);

/*
 * A JSON string in ASCII. Every byte outside printable ASCII becomes the text \xNN, so the value is still
 * harmless after a JSON reader has decoded it. A backslash does too, so that \xNN has one meaning.
 */
void writer_json_string(struct writer *writer, struct slice bytes);

struct slice writer_result(const struct writer *writer);
