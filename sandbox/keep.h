/*
 * Memory that the launcher keeps until it exits, so that paths and arguments need no owner. Running out ends
 * the process. Not for a loop that a sandbox can drive.
 */
#pragma once

#include "policy/slice.h"

/* Zeroed. */
void *keep_bytes(size_t size);

/* Makes room for one more item, and a zeroed one after it, in an array that started as NULL. */
void *keep_growing(void *items, size_t count, size_t item_size);

char *keep_slice(struct slice text);
PRINTF_LIKE(1) char *keep_format(const char *format, ...);

/* Safe for a terminal, and valid UTF-8. */
char *keep_printable(const char *text);

/* All zeros is empty. Otherwise `items` ends with NULL, as an argv does. */
struct words {
    const char **items;
    size_t count;
};

#define WORDS_ADD(words, ...) words_add_all(words, (const char *const[]){__VA_ARGS__, NULL})

/* `more` ends with NULL, or is NULL. */
void words_add_all(struct words *words, const char *const *more);

char *words_join(struct words words, const char *separator);
