/* The listening socket. */
#pragma once

#include "proxy/proxy.h"

struct listener {
    struct proxy *proxy;
    const struct published_port *published; /* NULL on the proxy's own port */
    struct transport *transport;
    union socket_address address; /* as bound, so with the port that the kernel chose for 0 */
    uv_timer_t pause;
};

/* Without an address it takes CHANNEL_LISTENER_FD. False with errno set. */
MUST_USE bool listener_start(struct listener *listener, struct proxy *proxy,
                             const union socket_address *address, const struct published_port *published);

/* Safe to repeat. */
void listener_stop(struct listener *listener);
