/*
 * A socket that remembers what it is ready for.
 *
 * uv_poll_t re-registers with the kernel whenever its interest changes, and libuv's streams cannot splice. So
 * the sockets of connections sit in one edge-triggered epoll set, registered once, and libuv watches that
 * set.
 */
#pragma once

#include "base/list.h"
#include "base/slice.h"

#include <uv.h>

struct poller {
    int epoll_fd;
    uv_poll_t poll;
    uv_idle_t idle; /* keeps the loop turning while an endpoint has yielded */
    struct link ready;
};

struct endpoint;
typedef void endpoint_callback(struct endpoint *endpoint);

/* The owner may change `on_ready` and `owner` at any time. It must act until a call says ENDPOINT_WAIT. */
struct endpoint {
    int fd;
    bool is_readable;
    bool is_writable;
    bool peer_has_closed; /* there may still be bytes to read */
    bool is_at_end;       /* they have been read */
    bool has_failed;      /* by a reset, say; there may still be bytes to read */
    endpoint_callback *on_ready;
    void *owner;
    struct poller *poller;
    struct link ready_link;
};

/* The transfers below return a positive count, or one of these. */
enum {
    ENDPOINT_END = 0,
    ENDPOINT_WAIT = -1,
    ENDPOINT_FAILED = -2,
};

/* False with errno set. */
MUST_USE bool endpoint_start_poller(struct poller *poller, uv_loop_t *loop);

/* Takes over a non-blocking socket. On failure it closes the socket and returns NULL. */
struct endpoint *endpoint_open(struct poller *poller, int fd, endpoint_callback *on_ready, void *owner);

/* Safe from any callback, and for NULL. */
void endpoint_close(struct endpoint *endpoint);

/* Calls on_ready again after the others have had their turn. */
void endpoint_yield(struct endpoint *endpoint);

ssize_t endpoint_receive(struct endpoint *endpoint, char *into, size_t size);
ssize_t endpoint_peek(struct endpoint *endpoint, char *into, size_t size);
ssize_t endpoint_discard(struct endpoint *endpoint, size_t size);
ssize_t endpoint_send(struct endpoint *endpoint, struct slice bytes);

/*
 * For a short answer, which fits unless the peer has stopped reading. It shares a packet with the FIN, so a
 * half-close or a close must follow at once.
 */
void endpoint_send_last(struct endpoint *endpoint, struct slice bytes);

/* The pipe must be empty for the first and hold `size` bytes for the second. */
ssize_t endpoint_splice_to_pipe(struct endpoint *endpoint, int pipe_fd, size_t size);
ssize_t endpoint_splice_from_pipe(struct endpoint *endpoint, int pipe_fd, size_t size);

/* Sends a FIN. */
void endpoint_half_close(struct endpoint *endpoint);

/* Makes the close a reset, which no reader can take for the end of a message. */
void endpoint_abort(struct endpoint *endpoint);

void endpoint_keep_alive(struct endpoint *endpoint, int after_seconds);
