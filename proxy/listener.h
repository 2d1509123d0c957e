/* The listening socket. */
#pragma once

#include "proxy/proxy.h"

struct listener {
    struct proxy *proxy;
    struct endpoint *endpoint;
    union socket_address address; /* as bound, so with the port that the kernel chose for 0 */
    uv_timer_t pause;
};

/* False with errno set. */
MUST_USE bool listener_start(struct listener *listener, struct proxy *proxy,
                             const union socket_address *address);

/* Safe to repeat. */
void listener_stop(struct listener *listener);
