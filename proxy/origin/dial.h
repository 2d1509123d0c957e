/* Connects to the first of a name's checked addresses that answers: Happy Eyeballs, RFC 8305. */
#pragma once

#include "policy/address.h"
#include "policy/reason.h"
#include "proxy/io/endpoint.h"

/* What all dials share. Set `poller`, and leave the rest zero. */
struct dialler {
    struct poller *poller;
    bool prefers_ipv4; /* it won the last race, so a network with broken IPv6 pays the delay once */
};

struct dial_outcome {
    struct refusal refusal;
    struct transport *transport; /* now the callee's, who must set its `on_ready` and `owner` */
    bool has_address;            /* not if an upstream proxy resolved the name */
    struct address address;
};

/* The dial has ended by the time that this is called. */
typedef void dial_callback(void *owner, const struct dial_outcome *outcome);

struct dial;

/* Needs at least one address. Never calls back before it returns. NULL when memory runs out. */
struct dial *dial_start(struct dialler *dialler, const struct checked_address *addresses, size_t count,
                        uint16_t port, dial_callback *on_done, void *owner);

/*
 * One attempt, on a non-blocking socket that it takes over. The transport becomes writable when the attempt
 * ends. NULL with errno set.
 */
struct transport *dial_connect(struct poller *poller, int fd, const struct checked_address *address,
                               uint16_t port, transport_callback *on_ready, void *owner);

/* A socket for dial_connect, or -1 with errno set. */
int dial_socket(const struct checked_address *address);

/* For a dial that has not called back. Safe for NULL. */
void dial_cancel(struct dial *dial);
