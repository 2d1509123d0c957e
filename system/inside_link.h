#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The link between a sidecar and postern-init, by which the sidecar gets sockets in the sandbox's own
 * network. It is a SOCK_SEQPACKET socket.
 *
 * Before any workload runs, the sidecar sends one plan. Init sets up what that asks for, and answers with an
 * item for each socket, and then INSIDE_DONE. After that it only sends unconnected TCP sockets, one with each
 * byte, for published ports.
 */

#define INSIDE_LINK_VERSION 1
#define INSIDE_LINK_PATH "/.postern/inside.sock" /* between containers */
#define INSIDE_SERVICES_MAX 256
#define INSIDE_HOST_PORTS_MAX 32

/* The places of the synthetic range's first addresses. */
enum {
    INSIDE_OWN_OFFSET = 1,       /* the sandbox's */
    INSIDE_RESOLVER_OFFSET = 2,  /* which resolv.conf names */
    INSIDE_EXHAUSTED_OFFSET = 3, /* the answer when no address is left. It leads nowhere. */
    INSIDE_NAMES_OFFSET = 4,
};

#define INSIDE_DNS_PORT 53

/* The proof tries this real address, which RFC 5737 gives to no host. */
#define INSIDE_PROBE_ADDRESS "192.0.2.255"

struct inside_service {
    struct in_addr address;
    uint16_t port;
};

struct inside_plan {
    uint32_t version;
    struct in_addr range;
    uint8_t range_bits; /* 0 unless connections are to be transparent */
    uint16_t host_port_count;
    uint16_t host_ports[INSIDE_HOST_PORTS_MAX];
    uint16_t service_count;
    struct inside_service services[INSIDE_SERVICES_MAX]; /* those that are an address */
};

enum inside_kind {
    INSIDE_DONE,
    INSIDE_TRANSPARENT, /* the listener that all diverted connections reach */
    INSIDE_RESOLVER,    /* UDP */
    INSIDE_ATTEMPTS,    /* the kernel's log of refused packets */
    INSIDE_HOST_PORT,   /* a listener on loopback; a port can have one for each family */
};

#define INSIDE_ITEMS_MAX (3 + 2 * INSIDE_HOST_PORTS_MAX)

struct inside_item {
    uint16_t kind;
    uint16_t port; /* of INSIDE_HOST_PORT */
};

static inline struct in_addr inside_address(struct in_addr range, uint32_t offset)
{
    return (struct in_addr){htonl(ntohl(range.s_addr) + offset)};
}
