/* The memory that connections hold between turns of the loop, under one limit: buffers and splice pipes. */
#pragma once

#include "base/slice.h"

#define POOL_PIPE_SIZE (512 * KIB)
#define POOL_SPARE_PIPES 4

struct pipe {
    int read_fd;
    int write_fd;
};

/* Set `limit` and `pipe_limit`, and leave the rest zero. */
struct pool {
    size_t limit;
    size_t used;
    ptrdiff_t used_by_libraries; /* see library_memory.h; it may be below zero */
    size_t promised; /* in HTTP/2 windows that have grown; it counts as used only once it has arrived */
    size_t pipe_limit;
    size_t pipes_lent;
    size_t spare_count;
    struct pipe spares[POOL_SPARE_PIPES];
};

/* A queue of bytes. All zeros is empty, and an empty buffer holds no memory. */
struct buffer {
    char *data;
    uint32_t start;
    uint32_t end;
    uint32_t capacity;
    bool holds_secret; /* it is wiped before it is freed, which also clears this */
};

/* False if the limit or the system has no room. */
MUST_USE bool pool_append(struct pool *pool, struct buffer *buffer, struct slice bytes);

/* Makes room for so many more bytes at once. The caller must then append some. */
MUST_USE bool pool_reserve(struct pool *pool, struct buffer *buffer, size_t count);

/* Counts memory that the caller holds itself. False if the limit has no room. */
MUST_USE bool pool_charge(struct pool *pool, size_t size);
void pool_refund(struct pool *pool, size_t size);

size_t pool_in_use(const struct pool *pool);

/* Drops bytes from the front; SIZE_MAX drops all. */
void pool_consume(struct pool *pool, struct buffer *buffer, size_t count);

/* Valid until the buffer changes. */
struct slice pool_bytes(const struct buffer *buffer);

/* Whether there is plenty for what could also be done without memory. */
bool pool_is_roomy(const struct pool *pool);

/* Lends an empty pipe. Pipes get at most half of the limit, so that slow readers cannot lock others out. */
MUST_USE bool pool_take_pipe(struct pool *pool, struct pipe *pipe);

/* A pipe that is not empty is closed: its bytes must never reach another connection. */
void pool_return_pipe(struct pool *pool, struct pipe pipe, bool is_empty);
