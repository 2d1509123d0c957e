/*
 * The transport of a plain socket. It also tells the owner of any other descriptor when that is ready.
 *
 * uv_poll_t re-registers with the kernel whenever its interest changes, and libuv's streams cannot splice. So
 * the sockets of connections sit in one edge-triggered epoll set, registered once, and libuv watches that
 * set.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "proxy/io/transport.h"

#include <uv.h>

struct poller {
    int epoll_fd;
    uv_poll_t poll;
    uv_idle_t idle; /* keeps the loop turning while an endpoint has yielded */
    struct link ready;
    struct link tasks;
    bool is_running;
};

/* Work that follows the events of this turn of the loop, once however often it was asked for. */
struct task {
    struct link link; /* list_remove cancels it */
    void (*run)(struct task *task);
};

void endpoint_defer(struct poller *poller, struct task *task);

MUST_USE bool endpoint_start_poller(struct poller *poller, uv_loop_t *loop, struct error *error);

/* Takes over a non-blocking descriptor. On failure it closes the descriptor and returns NULL. */
struct transport *endpoint_open(struct poller *poller, int fd, transport_callback *on_ready, void *owner);

/* Whether endpoint_open made this transport. The functions below take no other. */
bool endpoint_is_plain(const struct transport *transport);

int endpoint_fd(struct transport *transport);

/* The pipe must be empty for the first and hold `size` bytes for the second. */
ssize_t endpoint_splice_to_pipe(struct transport *transport, int pipe_fd, size_t size);
ssize_t endpoint_splice_from_pipe(struct transport *transport, int pipe_fd, size_t size);
