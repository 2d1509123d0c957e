#pragma once

#include "proxy/frontends/host_ports.h"
#include "proxy/frontends/transparent.h"
#include "proxy/inside/attempts.h"
#include "proxy/process/options.h"

/* The sidecar's end of the inside link: it asks for its sockets in the sandbox's network, and serves them. */

/* All zeros is none. */
struct inside {
    struct inside_plan plan;
    struct inside_policy built; /* what the plan was made from */
    struct transparent transparent;
    struct attempts attempts;
    struct host_port_relay host_ports;
};

/* `*link` gets the socket on which fresh sockets for published ports follow, or -1. */
MUST_USE bool inside_start(struct inside *inside, struct proxy *proxy, const struct options *options,
                           int *link, struct error *error);

/* Safe to repeat. */
void inside_stop_listening(struct inside *inside);

/* Once the loop has closed its handles. */
void inside_free(struct inside *inside);
