/* A small HTTP server of its own, for Prometheus and for health checks. It shows counts, and no name. */
#pragma once

#include "net/socket_address.h"
#include "policy/reason.h"
#include "proxy/io/endpoint.h"

#define METRICS_VISITORS_MAX 8

struct proxy;

/* Of connections on their way out. The bytes are those of the connections that have ended. */
struct counts {
    uint64_t by_reason[REASON_COUNT]; /* REASON_NONE counts the allowed ones */
    uint64_t would_deny;
    uint64_t bytes_up;
    uint64_t bytes_down;
    uint64_t reloads;
    uint64_t failed_reloads;
};

/* All zeros is none. A new visitor takes the place of the oldest, so none needs a deadline. */
struct metrics {
    struct proxy *proxy;
    struct transport *listener;
    struct transport *visitors[METRICS_VISITORS_MAX];
    size_t visits;
};

/* False with errno set. */
MUST_USE bool metrics_start(struct metrics *metrics, struct proxy *proxy,
                            const union socket_address *address);

/* Safe to repeat. */
void metrics_stop(struct metrics *metrics);
