/* A view of bytes that someone else owns. It may hold NULs, and has no terminator. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ASCII_ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct slice {
    const char *data;
    size_t length;
};

/* The arguments of a "%.*s". It evaluates `slice` twice. */
#define SLICE_ARGS(slice) (int)(slice).length, (slice).data

/* Inline, as are a few below, so that a literal's length is known to the compiler. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* Both stop at the end of the slice. */
static inline struct slice slice_first(struct slice text, size_t count)
{
    return (struct slice){text.data, count < text.length ? count : text.length};
}

static inline struct slice slice_after(struct slice text, size_t count)
{
    return count < text.length ? (struct slice){text.data + count, text.length - count}
                               : (struct slice){"", 0};
}

/* Without spaces, tabs and line ends on either side. */
struct slice slice_trim(struct slice text);

/* Without the byte order mark that some editors put before UTF-8. */
struct slice slice_without_bom(struct slice text);

/* Returns what stands before the first separator, and leaves in `rest` what follows it. */
struct slice slice_cut(struct slice *rest, char separator);

/* What follows the last separator; everything if there is none. */
struct slice slice_tail(struct slice text, char separator);

/* The length of the longest prefix made of bytes in `set`, or of bytes outside it. */
size_t slice_span(struct slice text, const char *set);
size_t slice_span_until(struct slice text, const char *set);

bool slice_has(struct slice text, char byte);
bool slice_contains(struct slice text, const char *part);
bool slice_same(struct slice text, struct slice other);
bool slice_starts_with(struct slice text, const char *prefix);
bool slice_equals(struct slice text, const char *other);

/* Equality in a time that depends on the lengths alone. */
bool slice_equals_in_constant_time(struct slice shown, const char *secret);

/* Equality that ignores ASCII case. */
bool slice_same_nocase(struct slice text, struct slice other);

static inline bool slice_equals_nocase(struct slice text, const char *word)
{
    return slice_same_nocase(text, slice_of(word));
}

/* Decimal digits and nothing else, at most `maximum`. */
MUST_USE bool slice_to_number(struct slice text, uint64_t maximum, uint64_t *number);

/* RFC 3986, section 2.1, into a C string. False if it is malformed, would hold a NUL, or does not fit. */
MUST_USE bool slice_percent_decode(struct slice text, char *into, size_t size);

uint32_t slice_hash(struct slice text);

/* tolower() without a locale. */
static inline char ascii_lower(char byte)
{
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}
