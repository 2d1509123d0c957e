/*
 * The front end of published ports. A client whose first request has the token is joined to a port in the
 * sandbox. The operator has fixed that target, so the policy is not asked.
 */
#pragma once

#include "channel/channel.h"
#include "proxy/frontends/listener.h"

struct published_port {
    union socket_address listen;
    union socket_address destination;
};

struct published_options {
    char header[64];
    char token[129];
    struct hostname host; /* if not empty, it gives the destinations' address */
    bool gets_sockets;    /* from CHANNEL_SOCKETS_FD */
    size_t count;
    struct published_port ports[PUBLISHED_PORTS_MAX];
};

struct published_listener {
    struct frontend frontend;
    struct listener listener;
    struct address destination;
    struct published_ports *ports;
};

/* All zeros is none. */
struct published_ports {
    const struct published_options *options;
    struct published_listener listeners[PUBLISHED_PORTS_MAX];
    struct transport *sockets; /* where sockets made inside the sandbox arrive, if it has no address */
    struct link waiting;       /* the streams that need one */
};

MUST_USE bool published_ports_start(struct published_ports *ports, struct proxy *proxy,
                                    const struct published_options *options, struct error *error);

/* Safe to repeat. Clients that have been accepted go on. */
void published_ports_stop_listening(struct published_ports *ports);

void published_ports_stop(struct published_ports *ports);
