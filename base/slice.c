#include "base/slice.h"

#include <string.h>

static bool is_in(const char *set, char byte)
{
    return byte != '\0' && strchr(set, byte) != NULL;
}

struct slice slice_trim(struct slice text)
{
    static const char blanks[] = " \t\r\n";

    text = slice_after(text, slice_span(text, blanks));
    while (text.length > 0 && is_in(blanks, text.data[text.length - 1]))
        text.length--;
    return text;
}

struct slice slice_without_bom(struct slice text)
{
    return slice_after(text, slice_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
}

struct slice slice_cut(struct slice *rest, char separator)
{
    const char *found = rest->length > 0 ? memchr(rest->data, separator, rest->length) : NULL;
    struct slice before = found ? slice_first(*rest, (size_t)(found - rest->data)) : *rest;

    *rest = slice_after(*rest, before.length + 1);
    return before;
}

struct slice slice_tail(struct slice text, char separator)
{
    size_t start = text.length;

    while (start > 0 && text.data[start - 1] != separator)
        start--;
    return slice_after(text, start);
}

size_t slice_span(struct slice text, const char *set)
{
    size_t count = 0;

    while (count < text.length && is_in(set, text.data[count]))
        count++;
    return count;
}

size_t slice_span_until(struct slice text, const char *set)
{
    size_t count = 0;

    while (count < text.length && !is_in(set, text.data[count]))
        count++;
    return count;
}

bool slice_has(struct slice text, char byte)
{
    return text.length > 0 && memchr(text.data, byte, text.length) != NULL;
}

bool slice_contains(struct slice text, const char *part)
{
    return text.length > 0 && memmem(text.data, text.length, part, strlen(part)) != NULL;
}

bool slice_same(struct slice text, struct slice other)
{
    return text.length == other.length &&
           (text.length == 0 || memcmp(text.data, other.data, text.length) == 0);
}

bool slice_starts_with(struct slice text, const char *prefix)
{
    return slice_equals(slice_first(text, strlen(prefix)), prefix);
}

bool slice_equals(struct slice text, const char *other)
{
    return text.length == strlen(other) && (text.length == 0 || memcmp(text.data, other, text.length) == 0);
}

bool slice_equals_in_constant_time(struct slice shown, const char *secret)
{
    volatile unsigned difference = 0;

    if (shown.length != strlen(secret))
        return false;
    for (size_t i = 0; i < shown.length; i++)
        difference |= (unsigned)(shown.data[i] ^ secret[i]);
    return difference == 0;
}

bool slice_same_nocase(struct slice text, struct slice other)
{
    if (text.length != other.length)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        if (ascii_lower(text.data[i]) != ascii_lower(other.data[i]))
            return false;
    }
    return true;
}

bool slice_to_number(struct slice text, uint64_t maximum, uint64_t *number)
{
    uint64_t value = 0;

    if (text.length == 0)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        uint64_t digit = (uint64_t)(text.data[i] - '0');
        if (digit > maximum || value > (maximum - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

/* FNV-1a. It needs no key: a peer can fill only the DNS cache, which is small. */
uint32_t slice_hash(struct slice text)
{
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (uint8_t)text.data[i]) * 16777619U;
    return hash;
}

bool slice_percent_decode(struct slice text, char *into, size_t size)
{
    for (; text.length > 0 && size > 1; into++, size--) {
        bool is_escape = text.data[0] == '%';
        if (is_escape && slice_span(slice_first(slice_after(text, 1), 2), "0123456789abcdefABCDEF") < 2)
            return false;
        *into =
            (char)(is_escape ? strtol((char[]){text.data[1], text.data[2], '\0'}, NULL, 16) : text.data[0]);
        if (*into == '\0')
            return false;
        text = slice_after(text, is_escape ? 3 : 1);
    }
    *into = '\0';
    return text.length == 0;
}
