#include "proxy/io/pool.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

size_t pool_in_use(const struct pool *pool)
{
    return pool->used + (pool->used_by_libraries > 0 ? (size_t)pool->used_by_libraries : 0);
}

static bool has_room(const struct pool *pool, size_t size)
{
    return pool_in_use(pool) + size <= pool->limit;
}

bool pool_charge(struct pool *pool, size_t size)
{
    if (!has_room(pool, size))
        return false;
    pool->used += size;
    return true;
}

void pool_refund(struct pool *pool, size_t size)
{
    pool->used -= size;
}

/* Doubling keeps a head that arrives a byte at a time from being copied for each one. */
static bool grow(struct pool *pool, struct buffer *buffer, size_t needed)
{
    struct slice held = pool_bytes(buffer);
    size_t capacity = needed > 2 * held.length ? needed : 2 * held.length;

    if (capacity > buffer->capacity && !has_room(pool, capacity - buffer->capacity))
        return false;
    char *data = malloc(capacity);
    if (!data)
        return false;
    memcpy(data, held.data, held.length);
    struct buffer grown = {.data = data,
                           .end = (uint32_t)held.length,
                           .capacity = (uint32_t)capacity,
                           .holds_secret = buffer->holds_secret};
    pool_consume(pool, buffer, SIZE_MAX);
    *buffer = grown;
    pool->used += capacity;
    return true;
}

bool pool_reserve(struct pool *pool, struct buffer *buffer, size_t count)
{
    return count <= buffer->capacity - buffer->end || grow(pool, buffer, pool_bytes(buffer).length + count);
}

bool pool_append(struct pool *pool, struct buffer *buffer, struct slice bytes)
{
    if (bytes.length == 0)
        return true;
    if (!pool_reserve(pool, buffer, bytes.length))
        return false;
    memcpy(buffer->data + buffer->end, bytes.data, bytes.length);
    buffer->end += (uint32_t)bytes.length;
    return true;
}

void pool_consume(struct pool *pool, struct buffer *buffer, size_t count)
{
    if (count < pool_bytes(buffer).length) {
        buffer->start += (uint32_t)count;
        return;
    }
    pool->used -= buffer->capacity;
    if (buffer->holds_secret && buffer->data)
        explicit_bzero(buffer->data, buffer->end);
    free(buffer->data);
    *buffer = (struct buffer){0};
}

struct slice pool_bytes(const struct buffer *buffer)
{
    return buffer->data ? (struct slice){buffer->data + buffer->start, buffer->end - buffer->start}
                        : (struct slice){"", 0};
}

bool pool_is_roomy(const struct pool *pool)
{
    return pool_in_use(pool) < pool->limit / 8;
}

static bool open_pipe(struct pipe *pipe)
{
    int fds[2];

    if (pipe2(fds, O_NONBLOCK | O_CLOEXEC) != 0)
        return false;
    /* Past the user's quota this fails, and the smaller pipe works as well, in more steps. */
    fcntl(fds[0], F_SETPIPE_SZ, (int)POOL_PIPE_SIZE);
    *pipe = (struct pipe){fds[0], fds[1]};
    return true;
}

bool pool_take_pipe(struct pool *pool, struct pipe *pipe)
{
    if (pool->pipes_lent >= pool->pipe_limit || (pool->pipes_lent + 1) * POOL_PIPE_SIZE > pool->limit / 2 ||
        !has_room(pool, POOL_PIPE_SIZE))
        return false;
    if (pool->spare_count > 0)
        *pipe = pool->spares[--pool->spare_count];
    else if (!open_pipe(pipe))
        return false;
    pool->pipes_lent++;
    pool->used += POOL_PIPE_SIZE;
    return true;
}

void pool_return_pipe(struct pool *pool, struct pipe pipe, bool is_empty)
{
    pool->pipes_lent--;
    pool->used -= POOL_PIPE_SIZE;
    if (is_empty && pool->spare_count < POOL_SPARE_PIPES) {
        pool->spares[pool->spare_count++] = pipe;
        return;
    }
    close(pipe.read_fd);
    close(pipe.write_fd);
}
