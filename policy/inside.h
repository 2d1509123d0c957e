#pragma once

#include "policy/address.h"
#include "policy/problems.h"
#include "policy/target.h"

/* What the policy says of the network inside a sandbox. That network is built once, at the sandbox's start.
 */

#define HOST_PORTS_MAX 32

struct host_port {
    uint16_t inside;
    uint16_t host;
};

/* In order of the port inside. */
struct host_ports {
    struct host_port items[HOST_PORTS_MAX];
    size_t count;
};

struct inside_policy {
    bool is_transparent;
    struct address_range range; /* all zeros for the default */
    struct host_ports host_ports;
};

/* Each reports a mistake at `place`, with its cure. A host port is PORT or INSIDE:PORT. */
void inside_set_range(struct address_range *range, struct slice text, struct problems *problems,
                      struct place place);
void inside_add_host_port(struct host_ports *ports, struct slice text, struct problems *problems,
                          struct place place);

/* The synthetic range, whether it was set or not. */
struct address_range inside_range(const struct address_range *range);

/* By the port inside. NULL if there is none. */
const struct host_port *inside_find_host_port(const struct host_ports *ports, uint16_t inside);

/* Whether a client in the sandbox means its own loopback by this target. */
bool inside_is_loopback(const struct target *target);

/* Whether some port inside leads to this one of the host. */
bool inside_reaches_host_port(const struct host_ports *ports, uint16_t host);

/* What `fresh` has that a network built for `built` cannot give, as a noun; or NULL. */
const char *inside_find_change(const struct inside_policy *built, const struct inside_policy *fresh);
