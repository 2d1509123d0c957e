#include "docker/networks.h"

#include <arpa/inet.h>
#include <string.h>

#define SUBNET_BITS 29
#define TRIES_IN_A_POOL 12
#define BRIDGE "com.docker.network.bridge."

/* Seldom used corners of the private ranges, clear of Docker's default pools where that is possible. */
static const char *const pools[] = {"10.213.0.0/16", "172.16.224.0/19", "192.168.232.0/21", "100.126.0.0/16"};

struct range {
    uint32_t first;
    unsigned bits;
};

static struct range parse_range(const char *text)
{
    struct slice bits = slice_of(text);
    const char *first = arena_copy(slice_cut(&bits, '/'));

    return (struct range){ntohl(inet_addr(first)), (unsigned)strtoul(bits.data, NULL, 10)};
}

static const char *address_in(struct range range, uint32_t offset)
{
    return arena_string(inet_ntoa((struct in_addr){htonl(range.first + offset)}));
}

/*
 * A route wider than /8 is a default one, or half of one as VPNs set it, and says nothing of what is in use.
 */
static bool is_taken(const struct host *host, struct range subnet)
{
    for (size_t i = 0; i < host->taken.count; i++) {
        struct range taken = parse_range(host->taken.items[i]);
        unsigned shared = taken.bits < subnet.bits ? taken.bits : subnet.bits;
        if (taken.bits >= 8 && (taken.first ^ subnet.first) >> (32 - shared) == 0)
            return true;
    }
    return false;
}

/* At random, so that launchers which know nothing of each other seldom collide. */
static bool choose_subnet(const struct host *host, size_t *tries, struct range *subnet)
{
    while (*tries < COUNT_OF(pools) * TRIES_IN_A_POOL) {
        struct range pool = parse_range(pools[(*tries)++ / TRIES_IN_A_POOL]);
        uint32_t index = (uint32_t)strtoul(arena_format("%.7s", random_id().text), NULL, 16);

        index %= 1U << (SUBNET_BITS - pool.bits);
        *subnet = (struct range){pool.first + (index << (32 - SUBNET_BITS)), SUBNET_BITS};
        if (!is_taken(host, *subnet))
            return true;
    }
    return false;
}

struct network {
    const char *role;
    bool is_internal;
    size_t tries;
    struct range subnet;
    bool is_asked_for;
    struct engine_call creating;
};

/*
 * The options keep the host off the inner bridge, and other containers from the sidecar. Older engines ignore
 * or refuse `isolated`, so the version chooses.
 */
static struct engine_call ask_docker(const struct layout *layout, const struct network *network,
                                     const char *subnet)
{
    json_t *options = !network->is_internal ? json_pack("{ss}", BRIDGE "enable_icc", "false")
                      : strtoul(layout->facts.version, NULL, 10) >= 28
                          ? json_pack("{ss}", BRIDGE "gateway_mode_ipv4", "isolated")
                          : json_pack("{ss}", BRIDGE "inhibit_ipv4", "true");

    return engine_begin(
        &layout->engine, "POST /networks/create",
        json_pack("{ss ss sb sb so so s{s[{ss}]}}", "Name", layout_name_of(layout, network->role), "Driver",
                  "bridge", "EnableIPv6", false, "Internal", network->is_internal, "Options", options,
                  "Labels", layout_labels_of(layout, network->role), "IPAM", "Config", "Subnet", subnet));
}

/* It drops Docker's options. Its own call can make an internal network with no resolver, and so no host
 * address. */
static struct engine_call ask_podman(const struct layout *layout, const struct network *network,
                                     const char *subnet)
{
    return engine_begin(&layout->engine, "POST /v4.0.0/libpod/networks/create",
                        json_pack("{ss ss sb sb so s[{ss}]}", "name", layout_name_of(layout, network->role),
                                  "driver", "bridge", "internal", network->is_internal, "dns_enabled",
                                  !network->is_internal, "labels", layout_labels_of(layout, network->role),
                                  "subnets", "subnet", subnet));
}

static void try_next_subnet(const struct layout *layout, struct network *network)
{
    network->is_asked_for = choose_subnet(&layout->host, &network->tries, &network->subnet);
    if (network->is_asked_for)
        network->creating = (layout->facts.is_podman ? ask_podman : ask_docker)(
            layout, network, arena_format("%s/%d", address_in(network->subnet, 0), SUBNET_BITS));
}

static bool await_network(const struct layout *layout, struct network *network, struct error *error)
{
    while (network->is_asked_for) {
        struct engine_answer answer = engine_await(&network->creating, ENGINE_TIMEOUT_MS);

        if (engine_is_success(answer))
            return true;
        if (!strcasestr(answer.text, "overlap") && !strstr(answer.text, "already used"))
            return error_add(error, "%s could not make the sandbox's %s network: %s", layout->engine.name,
                             network->role, answer.text);
        try_next_subnet(layout, network);
    }
    return error_add(error, "there is no free subnet: the host's routes and networks cover %s, %s, %s and %s",
                     pools[0], pools[1], pools[2], pools[3]);
}

bool networks_create(struct layout *layout, struct error *error)
{
    struct network inner = {.role = "inner", .is_internal = true};
    struct network outer = {.role = "outer"};

    try_next_subnet(layout, &inner);
    try_next_subnet(layout, &outer);
    bool has_outer = await_network(layout, &outer, error);
    bool has_inner = await_network(layout, &inner, error);
    if (!has_outer || !has_inner)
        return false;

    /* The first address may be kept for a gateway. */
    layout->sidecar_outer = address_in(outer.subnet, 2);
    layout->sidecar_inner = address_in(inner.subnet, 2);
    layout->holder_address = address_in(inner.subnet, 3);
    return true;
}
