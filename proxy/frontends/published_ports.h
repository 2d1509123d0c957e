/*
 * The front end of published ports. A client whose first request has the token in its header is joined to a
 * port in the sandbox. A browser, which has it in a cookie, gets one request on each connection. The operator
 * has fixed the target, so the policy is not asked.
 */
#pragma once

#include "channel/channel.h"
#include "proxy/frontends/listener.h"
#include "proxy/frontends/published_origin.h"

struct published_port {
    union socket_address listen;
    union socket_address destination;
};

struct published_options {
    char header[64];
    char token[129];
    struct hostname host; /* if not empty, it gives the destinations' address */
    bool has_host;        /* otherwise the sandbox has only loopback */
    char site[64];        /* for browsers; or empty */
    size_t count;
    struct published_port ports[PUBLISHED_PORTS_MAX];
};

struct published_listener {
    struct frontend frontend;
    struct listener listener;
    struct published_ports *ports;
};

/* All zeros is none. */
struct published_ports {
    const struct published_options *options;
    struct published_listener listeners[PUBLISHED_PORTS_MAX];
    struct published_origin origin;
};

/* Takes over the inside link, which may be -1. */
MUST_USE bool published_ports_start(struct published_ports *ports, struct proxy *proxy,
                                    const struct published_options *options, int link, struct error *error);

/* Safe to repeat. Clients that have been accepted go on. */
void published_ports_stop_listening(struct published_ports *ports);

void published_ports_stop(struct published_ports *ports);
