/* A company's proxy, through which the sidecar reaches public hosts. */
#pragma once

#include "policy/target.h"

#define UPSTREAM_CREDENTIALS_MAX 512

/* All zeros is none. */
struct upstream_proxy {
    struct host_text host;
    uint16_t port;
    bool connects_by_name; /* and so leaves DNS and the address check to that proxy */

    /* In Base64. It is never shown, and is in no digest. */
    char authorization[4 * (UPSTREAM_CREDENTIALS_MAX / 3 + 1) + 1];
};

struct upstream_proxy_url {
    char text[sizeof "http://:65535" + sizeof(struct host_text)];
};

/* Empty if there is none. */
struct upstream_proxy_url upstream_proxy_url(const struct upstream_proxy *upstream);
