#pragma once

#include "proxy/proxy.h"

/*
 * Logs the connections that the sandbox's kernel has refused by itself: those to a real address, and those to
 * a port of loopback where nothing listens.
 */

#define ATTEMPTS_PORTS_PER_SECOND 64

struct attempts {
    struct proxy *proxy;
    struct transport *kernel_log;
    bool reports_loopback; /* only a supervisor can tell which of those matter */
    struct {
        uint16_t port;
        uint64_t quiet_until;
    } recent[ATTEMPTS_PORTS_PER_SECOND];
};

/* Takes over the netlink socket. False with errno set. */
MUST_USE bool attempts_start(struct attempts *attempts, struct proxy *proxy, int fd);

/* One datagram of the kernel's. The sandbox has chosen much of the packet in it. */
void attempts_read(struct attempts *attempts, struct slice datagram);
