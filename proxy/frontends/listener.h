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

/* Without an address it takes CHANNEL_LISTENER_FD. The error is only the cause, for the caller to explain. */
MUST_USE bool listener_start(struct listener *listener, struct proxy *proxy,
                             const union socket_address *address, const struct frontend *frontend,
                             struct error *error);

/* Safe to repeat. */
void listener_stop(struct listener *listener);
