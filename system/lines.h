/* Splits what arrives on a descriptor into lines, and sends JSON as one. */
#pragma once

#include "base/json.h"

#include <sys/types.h>

/* Set `limit`, the most that may be held, and leave the rest zero. */
struct lines {
    size_t limit;
    bool may_hold_secrets; /* a line is then wiped when it is dropped, so lines_await cannot be used */
    char *data;
    size_t start;
    size_t end;
    size_t searched; /* so many of the held bytes have no newline */
};

/* One read(2), with its result. Past the limit it fails with EMSGSIZE. */
ssize_t lines_fill(struct lines *lines, int fd);

/* The next whole line with its newline, or nothing. It is valid until the next lines_fill. */
struct slice lines_peek(const struct lines *lines);

/* All that is held, whole or not. */
struct slice lines_held(const struct lines *lines);

void lines_drop(struct lines *lines, struct slice line);

/* Waits for a line, and takes it. Nothing comes back at the end, or after `timeout_ms` of silence. */
struct slice lines_await(struct lines *lines, int fd, int timeout_ms);

void lines_free(struct lines *lines);

/* Takes over `value`. `fd` is a socket; `flags` are those of send(2). */
bool lines_send_json(int fd, json_t *value, int flags);
