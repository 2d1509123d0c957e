/* What is known of each place that inspected requests go to: one host, one port and one checked address. */
#pragma once

#include <openssl/ssl.h>

#include "base/list.h"
#include "proxy/core/facts.h"

#define DESTINATIONS_UNUSED_MAX 64

struct destination {
    struct link in_list;
    struct hostname host;
    uint16_t port;
    bool has_tls;
    bool has_address; /* not if the upstream proxy resolves the name */
    struct address address;

    size_t users;        /* clients and origins */
    struct link origins; /* the one that was last free comes first */
    SSL_SESSION *session;
    bool lacks_http2;
    uint64_t trusted_at; /* when a client last sent a request, and so had accepted our certificate */
};

/* `all` needs list_init. The least recently used comes first. */
struct destinations {
    struct link all;
    size_t unused_count;
    size_t origin_count;
    size_t idle_origin_count;
};

/* Only the first five members of `key` count. NULL if it is not known. */
struct destination *destinations_find(struct destinations *destinations, const struct destination *key);

/* Finds or makes it, and counts a user. NULL when memory runs out. */
struct destination *destinations_use(struct destinations *destinations, const struct destination *key);

/* Without users it is kept for a while, for its TLS session. */
void destinations_release(struct destinations *destinations, struct destination *destination);

/* None may have a user. */
void destinations_free(struct destinations *destinations);
