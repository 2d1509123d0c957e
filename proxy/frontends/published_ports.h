/* Published ports: a visitor whose first request shows the token is joined to a service in the sandbox. */
#pragma once

#include "proxy/io/endpoint.h"
#include "proxy/process/options.h"

struct connection;

struct inbound {
    const struct relay_options *options;
    struct transport *sockets; /* where sockets made inside the sandbox arrive, if it has no address */
    struct link waiting;       /* the connections that need one */
};

/* False with errno set. */
MUST_USE bool inbound_start(struct inbound *inbound, const struct relay_options *options,
                            struct poller *poller);

/* Takes a whole head from the connection's inbox. */
void inbound_judge(struct connection *conn, struct slice head);

void inbound_stop(struct inbound *inbound);
