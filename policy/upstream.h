/* A company's proxy, through which the sidecar reaches public hosts. */
#pragma once

#include "config/config.h"
#include "policy/target.h"

#define UPSTREAM_CREDENTIALS_MAX 512

/* All zeros is none. */
struct upstream {
    struct host_text host;
    uint16_t port;
    bool connects_by_name; /* and so leaves DNS and the address check to that proxy */
    char authorization[4 * (UPSTREAM_CREDENTIALS_MAX / 3 + 1) +
                       1]; /* in Base64; never shown, and in no digest */
};

extern const char *const upstream_connect_by_words[];

/* The value of `upstream_proxy`: a URL, or a block. No message quotes it, as it may hold a password. */
void upstream_read(struct config *config, const struct setting *setting, struct upstream *upstream);

struct upstream_url {
    char text[sizeof "http://:65535" + sizeof(struct host_text)];
};
struct upstream_url upstream_url(const struct upstream *upstream);
