#pragma once

#include "system/inside_link.h"

/*
 * Turns connections to synthetic addresses to the sidecar. Loopback gets the synthetic range and the default
 * route, so no packet gains a way out of the namespace. In nft's words:
 *
 *     chain output, policy drop
 *         oif != lo accept                                    a container's seal decides on these
 *         ip daddr 127.0.0.0/8 tcp flags rst tcp sequence 0 log    nothing listens on that port
 *         ip daddr OWN accept                                 loopback, and each of the sandbox's addresses
 *         ip daddr RANGE meta l4proto tcp accept
 *         ip daddr SERVICE tcp dport PORT accept              each service that is an address
 *         ip daddr RESOLVER udp dport 53 accept
 *         meta l4proto tcp log
 *         meta l4proto tcp reject with tcp reset
 *
 *     chain prerouting, policy accept
 *         ip daddr OWN accept
 *         iif lo meta l4proto tcp tproxy to LISTENER accept
 *
 * No address is rewritten, so there is no NAT and no connection tracking.
 */

struct diversion {
    int listener;
    int resolver;
    int attempts; /* -1 if the kernel cannot log packets */
};

/*
 * Needs CAP_NET_ADMIN. If the kernel cannot do it, this returns the step that has failed, with errno set, and
 * has added no address or route.
 */
const char *diversion_set_up(const struct inside_plan *plan, struct diversion *diversion);
