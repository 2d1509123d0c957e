/*
 * Memory that needs no owner, for the launcher's paths and arguments. It lasts until the process exits, or
 * until arena_release. Running out ends the process, so the sidecar uses it only to read its flags.
 */
#pragma once

#include "base/slice.h"

struct arena_mark {
    struct arena_block *latest;
};

/* A process that lasts puts these two around each piece of work. The second frees all that came after the
 * first. */
struct arena_mark arena_mark(void);
void arena_release(struct arena_mark mark);

/* Zeroed. */
void *arena_alloc(size_t size);

/* Makes room for one more item, and a zeroed one after it, in an array that started as NULL. */
void *arena_grow(void *items, size_t count, size_t item_size);

char *arena_copy(struct slice text);
char *arena_string(const char *text);
PRINTF_LIKE(1) char *arena_format(const char *format, ...);

/* Safe for a terminal, and valid UTF-8. */
char *arena_printable(const char *text);
