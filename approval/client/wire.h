/* A connection to a gateway that never blocks: a Unix socket, TCP, or TLS with a verified certificate. */
#pragma once

#include "approval/client/remote.h"

struct wire {
    uv_poll_t poll;
    int fd;
    struct ssl_st *tls;
    const char *failure; /* why the last transfer gave WIRE_FAILED */
    uv_poll_cb on_ready;
};

/* A transfer returns a count, 0 at the end of the stream, or one of these. */
enum {
    WIRE_WAIT = -1, /* on_ready will be called */
    WIRE_FAILED = -2,
};

/* `address` is NULL for a Unix socket. `owner` becomes the poll's data. NULL with errno set. */
struct wire *wire_open(const struct remote *remote, const union socket_address *address, uv_poll_cb on_ready,
                       void *owner);

/* After WIRE_WAIT, send the same bytes again. */
ssize_t wire_send(struct wire *wire, struct slice bytes);
ssize_t wire_receive(struct wire *wire, char *into, size_t size);

/* Safe for NULL. */
void wire_close(struct wire *wire);
