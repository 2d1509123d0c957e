/* Fetches a gateway's base policy, before a sandbox starts or is reloaded. */
#pragma once

#include "approval/client/gateway_endpoint.h"
#include "base/sha256.h"

/* In the arena. */
struct fetched_base {
    const char *name;
    struct slice text;  /* without data if the gateway has none */
    const char *digest; /* NULL then */
    const char *user;   /* whose token it is, on a team's gateway; or NULL */
};

/* A gateway that does not answer is a failure for a team's token. For any other it counts as having none. */
MUST_USE bool base_fetch(const struct gateway_endpoint *gateway, const union socket_address *dns_server,
                         struct fetched_base *base, struct error *error);
