/* Resolves allowed names: a bounded cache that honours TTLs, and one lookup for all who wait for a name. */
#pragma once

#include "net/dns_client.h"
#include "policy/policy.h"

#define RESOLVER_BUCKETS 256

struct resolver_waiter {
    struct link link; /* list_remove cancels the wait; the lookup goes on */

    /* The addresses are unchecked, and valid during the call. */
    void (*on_done)(struct resolver_waiter *waiter, struct refusal refusal, struct address_list addresses);
};

struct resolver {
    struct dns_client client;
    struct link buckets[RESOLVER_BUCKETS];
    struct link answered; /* least recently used first */
    size_t answered_count;
};

/* As dns_client_start. */
MUST_USE bool resolver_start(struct resolver *resolver, uv_loop_t *loop, const union socket_address *server,
                             struct error *error);

/* on_done may run before this returns. */
void resolver_resolve(struct resolver *resolver, struct allowed_name allowed, struct resolver_waiter *waiter);

/* The same for a name that the operator configured and no client can choose, which needs no verdict. */
void resolver_resolve_configured(struct resolver *resolver, const struct hostname *name,
                                 struct resolver_waiter *waiter);

/* Drops the kept answer, if there is one. */
void resolver_forget(struct resolver *resolver, const struct hostname *name);

void resolver_stop(struct resolver *resolver);
