/* A listening socket, whose clients go to one front end. */
#pragma once

#include "proxy/core/stream.h"

struct listener {
    struct proxy *proxy;
    const struct frontend *frontend;
    struct transport *transport;
    union socket_address address; /* as bound, so with the port that the kernel chose for 0 */
    uv_timer_t pause;
};

/* The error is only the cause, for the caller to explain. The second takes over a socket that is bound. */
MUST_USE bool listener_start(struct listener *listener, struct proxy *proxy,
                             const union socket_address *address, const struct frontend *frontend,
                             struct error *error);
MUST_USE bool listener_adopt(struct listener *listener, struct proxy *proxy, int fd,
                             const struct frontend *frontend, struct error *error);

/* Safe to repeat. */
void listener_stop(struct listener *listener);
