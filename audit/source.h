/* The lines of one log: a file or a stream, plain or gzipped. It holds memory only while it is open. */
#pragma once

#include "base/slice.h"

#include <sys/types.h>

/* Set the first three, and leave the rest zero. */
struct source {
    int fd;
    bool is_stream;
    bool may_grow; /* so a last line without its end is left for later */

    uint64_t offset; /* of the bytes that have been read */
    uint64_t line_number;
    bool is_gzipped;
    const char *failure;
    struct source_buffers *buffers;
};

/* False at the end, or with `failure` set. `line` is valid until the next call; one far too long is cut. */
bool source_next(struct source *source, struct slice *line);

/* Whether source_next would have to read. */
bool source_is_drained(const struct source *source);

/* Frees the buffers, and moves `offset` back to the first unread line. The descriptor stays open. */
void source_suspend(struct source *source);
