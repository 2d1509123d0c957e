/* A small HTTP server of its own, for Prometheus and for health checks. It shows counts, and no name. */
#pragma once

#include "net/socket_address.h"
#include "proxy/proxy.h"

#define METRICS_CLIENTS_MAX 8

/* All zeros is none. A new client takes the place of the oldest, so none needs a deadline. */
struct metrics {
    struct proxy *proxy;
    struct transport *listener;
    union socket_address address; /* as it is bound */
    struct transport *clients[METRICS_CLIENTS_MAX];
    size_t accepted;
};

MUST_USE bool metrics_start(struct metrics *metrics, struct proxy *proxy, const union socket_address *address,
                            struct error *error);

/* Safe to repeat. */
void metrics_stop(struct metrics *metrics);
