#pragma once

#include "proxy/core/stream.h"
#include "proxy/inside/name_table.h"

/* The sandbox's resolver. It answers from its own table, and has no way to ask anyone. It logs nothing. */

struct name_server {
    struct proxy *proxy;
    struct name_table table;
    struct transport *udp;
    struct frontend over_tcp;
};

/* Takes over the UDP socket. False with errno set. */
MUST_USE bool name_server_start(struct name_server *server, struct proxy *proxy,
                                const struct inside_plan *plan, int udp);

/* Turns a new stream into a client of the resolver. */
void name_server_adopt(struct name_server *server, struct stream *stream);

/* Safe for all zeros. */
void name_server_stop(struct name_server *server);
