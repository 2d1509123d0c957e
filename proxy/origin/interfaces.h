/* The addresses of this machine's interfaces, kept current: a public one is still not to be dialled. */
#pragma once

#include "policy/address.h"
#include "proxy/io/endpoint.h"

struct interfaces {
    struct transport *changes; /* a netlink socket */
    struct address_list hosts; /* those of the machine around a container */
    bool is_stale;
    bool is_unwatched; /* gVisor tells of no change, so there the list is read for each use */
    struct address *addresses;
    size_t count;
};

/* `hosts` must outlive the list. */
MUST_USE bool interfaces_start(struct interfaces *interfaces, struct poller *poller,
                               struct address_list hosts, struct error *error);

/* The list is valid until the next call. False if it cannot be known just now. */
MUST_USE bool interfaces_list(struct interfaces *interfaces, struct address_list *list);

void interfaces_stop(struct interfaces *interfaces);
