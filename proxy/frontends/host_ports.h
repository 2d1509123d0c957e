#pragma once

#include "proxy/frontends/listener.h"
#include "system/inside_link.h"

/*
 * The front end of host ports. Each listener on the sandbox's loopback has one fixed target. The supervisor
 * connects to it, since only that knows which of the host's ports are Postern's own.
 */

struct host_port_listener {
    struct frontend frontend;
    struct listener listener;
    uint16_t inside;
};

/* All zeros is none. */
struct host_port_relay {
    struct host_port_listener *listeners;
    size_t count;
    struct transport *supervisor;
    struct link unasked;
    struct link asked;
    size_t questions;
};

/* The errors are only the cause. The second takes over a listener. */
MUST_USE bool host_ports_start(struct host_port_relay *relay, struct proxy *proxy, struct error *error);
MUST_USE bool host_ports_add(struct host_port_relay *relay, struct proxy *proxy, int listener,
                             uint16_t inside, struct error *error);

/* For a client that sends even its loopback to the proxy. False if the request is for no host port. */
MUST_USE bool host_ports_take(struct stream *stream, const struct http_request *request);

/* Safe to repeat. */
void host_ports_stop_listening(struct host_port_relay *relay);

/* Once the loop has closed its handles. */
void host_ports_free(struct host_port_relay *relay);
