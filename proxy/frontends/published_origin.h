#pragma once

#include "net/socket_address.h"
#include "proxy/core/stream.h"

/* Finds the server behind a published port: at its container's address, and else on the sandbox's loopback.
 */

struct published_origin {
    const struct hostname *host; /* the container's name; or empty, if `address` has its address */
    struct address address;
    bool has_address_or_host;
    struct transport *sockets; /* where sockets made inside the sandbox arrive; may be NULL */
    struct link waiting;       /* the streams that need one */
};

/* Takes over `link`, which may be -1. False with errno set. */
MUST_USE bool published_origin_start(struct published_origin *origin, struct proxy *proxy, int link);

/* Connects to the stream's port, and then lets the stream through. */
void published_origin_reach(struct published_origin *origin, struct stream *stream);
