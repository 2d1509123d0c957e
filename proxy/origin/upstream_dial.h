/*
 * Opens a connection through the operator's upstream proxy. It is always a CONNECT, even for plain HTTP: that
 * proxy would otherwise choose the address, and its error pages can quote our credentials to the sandbox.
 */
#pragma once

#include "proxy/origin/dial.h"
#include "proxy/origin/resolver.h"

/* The pointers must stay valid until the dial ends. */
struct upstream_request {
    struct dialler *dialler;
    struct resolver *resolver;
    const struct hostname *host;
    uint16_t port;
    dial_callback *on_done;
    void *owner;
};

struct upstream_dial;

/* With no addresses it asks for the host by name. NULL when memory runs out. */
struct upstream_dial *upstream_dial_new(const struct upstream_proxy *upstream,
                                        struct upstream_request request,
                                        const struct checked_address *addresses, size_t count);

/* Calls back as a dial does, but perhaps before it returns. */
void upstream_dial_start(struct upstream_dial *tunnel);

/* For one that has not called back. Safe for NULL. */
void upstream_dial_cancel(struct upstream_dial *tunnel);
