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
    struct string_list options;
    size_t tries;
    struct range subnet;
    struct child creating;
};

static void try_next_subnet(const struct layout *layout, struct network *network)
{
    struct string_list argv = ENGINE_COMMAND("network", "create", "--driver=bridge", "--ipv6=false");

    if (!choose_subnet(&layout->host, &network->tries, &network->subnet))
        return;
    layout_add_labels(layout, &argv, network->role);
    string_list_add_all(&argv, network->options.items);
    STRING_LIST_ADD(&argv, "--subnet", arena_format("%s/%d", address_in(network->subnet, 0), SUBNET_BITS),
                    layout_name_of(layout, network->role));
    network->creating = engine_start(&layout->engine, argv);
}

static bool await_network(const struct layout *layout, struct network *network, struct error *error)
{
    while (network->creating.pid != 0) {
        struct child_result result = child_finish(&network->creating, ENGINE_TIMEOUT_MS);
        if (result.status == 0)
            return true;
        if (!strcasestr(result.errors, "overlap"))
            return error_add(error, "Docker could not make the sandbox's %s network: %s", network->role,
                             result.errors);
        try_next_subnet(layout, network);
    }
    return error_add(error, "there is no free subnet: the host's routes and networks cover %s, %s, %s and %s",
                     pools[0], pools[1], pools[2], pools[3]);
}

bool networks_create(struct layout *layout, struct error *error)
{
    struct network inner = {.role = "inner"};
    struct network outer = {.role = "outer"};

    /*
     * Each keeps the host off the bridge. Older engines ignore or refuse the first, so the version decides.
     */
    STRING_LIST_ADD(&inner.options, "--internal", "--opt",
                    layout->engine.major_version >= 28 ? BRIDGE "gateway_mode_ipv4=isolated"
                                                       : BRIDGE "inhibit_ipv4=true");
    STRING_LIST_ADD(&outer.options, "--opt", BRIDGE "enable_icc=false");
    try_next_subnet(layout, &outer);
    try_next_subnet(layout, &inner);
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

bool networks_remove(const struct layout *layout)
{
    struct child inner =
        engine_start(&layout->engine, ENGINE_COMMAND("network", "rm", layout_name_of(layout, "inner")));
    bool is_outer_gone =
        engine_run(&layout->engine, ENGINE_COMMAND("network", "rm", layout_name_of(layout, "outer")))
            .status == 0;

    return child_finish(&inner, ENGINE_TIMEOUT_MS).status == 0 && is_outer_gone;
}
