/* A connection to a gateway that never blocks: a Unix socket, TCP, or TLS with a verified certificate. */
#pragma once

#include "approval/client/gateway_endpoint.h"

struct gateway_socket {
    uv_poll_t poll;
    int fd;
    struct ssl_st *tls;
    const char *failure; /* why the last transfer gave GATEWAY_SOCKET_FAILED */
    uv_poll_cb on_ready;
};

/* A transfer returns a count, 0 at the end of the stream, or one of these. */
enum {
    GATEWAY_SOCKET_WAIT = -1, /* on_ready will be called */
    GATEWAY_SOCKET_FAILED = -2,
};

/* `address` is NULL for a Unix socket. `owner` becomes the poll's data. NULL with errno set. */
struct gateway_socket *gateway_socket_open(const struct gateway_endpoint *endpoint,
                                           const union socket_address *address, uv_poll_cb on_ready,
                                           void *owner);

/* After GATEWAY_SOCKET_WAIT, send the same bytes again. */
ssize_t gateway_socket_send(struct gateway_socket *conn, struct slice bytes);
ssize_t gateway_socket_receive(struct gateway_socket *conn, char *into, size_t size);

/* Safe for NULL. */
void gateway_socket_close(struct gateway_socket *conn);
