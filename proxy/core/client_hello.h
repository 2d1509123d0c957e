/* Reads the server name from a TLS ClientHello, however it is split into reads and TLS records. */
#pragma once

#include "http/scan.h"
#include "policy/policy.h"

#define CLIENT_HELLO_MAX HTTP_HEAD_MAX /* both gather in the same inbox */

/* All zeros to begin with. Each TLS record is looked at once until the hello is whole. */
struct client_hello_scan {
    uint32_t scanned;     /* bytes of whole records */
    uint32_t payload;     /* handshake bytes in those records */
    uint32_t type_length; /* the first four of them: the message's type and length */
};

struct client_hello {
    bool is_whole;
    bool has_ech;
    size_t name_count;
    struct slice name; /* the first that differs from the target, else the last; valid until the next call */
};

/*
 * `bytes` is all that has arrived so far. Without a refusal, either the hello is not whole yet, or it has
 * exactly one server name, equal to `target`. An empty target stands for an address, whose hello has no name.
 */
MUST_USE struct refusal client_hello_check(struct client_hello_scan *scan, struct slice bytes,
                                           const struct hostname *target, enum policy_ech ech,
                                           struct client_hello *hello);
