#include "policy/inside.h"

#include <stdlib.h>
#include <string.h>

#define WIDEST_BITS 8
#define NARROWEST_BITS 20
#define PROXY_PORT 3128

static const struct address_range default_range = {{{[10] = 0xff, 0xff, 198, 18}}, IPV4_OFFSET_BITS + 15};
static const struct address tried_by_the_proof = {{[10] = 0xff, 0xff, 192, 0, 2, 255}};

static bool is_same_range(struct address_range one, struct address_range other)
{
    return one.bits == other.bits && address_is_in(&one.first, &other);
}

void inside_set_range(struct address_range *range, struct slice text, struct problems *problems,
                      struct place place)
{
    struct address_range parsed;
    struct error error = {0};

    if (!address_parse_any_range(text, &parsed, &error) || !address_is_ipv4(&parsed.first) ||
        parsed.bits < IPV4_OFFSET_BITS + WIDEST_BITS || parsed.bits > IPV4_OFFSET_BITS + NARROWEST_BITS)
        problems_add(problems, place,
                     "synthetic_range cannot be \"%.*s\": write an IPv4 range of /%d to /%d by its first "
                     "address, like 100.96.0.0/16",
                     EXCERPT(text), WIDEST_BITS, NARROWEST_BITS);
    else if (!address_parse_range(text, &parsed, &error) || address_is_in(&tried_by_the_proof, &parsed))
        problems_add(problems, place,
                     "synthetic_range cannot be \"%.*s\": it overlaps loopback, link-local, multicast or "
                     "unspecified addresses, or 192.0.2.0/24",
                     EXCERPT(text));
    else
        *range = is_same_range(parsed, default_range) ? (struct address_range){0} : parsed;
    error_clear(&error);
}

struct address_range inside_range(const struct address_range *range)
{
    return range->bits ? *range : default_range;
}

static bool parse_port(struct slice text, uint16_t *port)
{
    uint64_t number = 0;
    bool is_port = slice_to_number(slice_trim(text), UINT16_MAX, &number) && number > 0;

    *port = (uint16_t)number;
    return is_port;
}

static int compare_ports(const void *one, const void *other)
{
    return ((const struct host_port *)one)->inside - ((const struct host_port *)other)->inside;
}

void inside_add_host_port(struct host_ports *ports, struct slice text, struct problems *problems,
                          struct place place)
{
    struct slice host = text;
    struct slice inside = slice_has(text, ':') ? slice_cut(&host, ':') : text;
    struct host_port port = {0};
    bool is_valid = parse_port(inside, &port.inside) && parse_port(host, &port.host);
    const struct host_port *known = inside_find_host_port(ports, port.inside);

    if (!is_valid) {
        problems_add(problems, place,
                     "a host port cannot be \"%.*s\": write the host's port, like 11434, or first the "
                     "sandbox's, like 15432:5432",
                     EXCERPT(text));
    } else if (port.inside == PROXY_PORT) {
        problems_add(problems, place,
                     "port %d of the sandbox is the sidecar's: choose another, like 13128:%u", PROXY_PORT,
                     port.host);
    } else if (known && known->host != port.host) {
        problems_add(problems, place,
                     "port %u of the sandbox cannot lead to both %u and %u of the host: keep one",
                     port.inside, known->host, port.host);
    } else if (!known && ports->count == HOST_PORTS_MAX) {
        problems_add(problems, place, "there is room for %d host ports at most", HOST_PORTS_MAX);
    } else if (!known) {
        ports->items[ports->count++] = port;
        qsort(ports->items, ports->count, sizeof port, compare_ports);
    }
}

const struct host_port *inside_find_host_port(const struct host_ports *ports, uint16_t inside)
{
    return bsearch(&(struct host_port){inside}, ports->items, ports->count, sizeof ports->items[0],
                   compare_ports);
}

bool inside_is_loopback(const struct target *target)
{
    static const char *const spellings[] = {"localhost", "127.0.0.1", "[::1]", "0.0.0.0"};
    struct host_text host = target_host_text(target);

    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcmp(host.text, spellings[i]) == 0)
            return true;
    }
    return false;
}

bool inside_reaches_host_port(const struct host_ports *ports, uint16_t host)
{
    for (size_t i = 0; i < ports->count; i++) {
        if (ports->items[i].host == host)
            return true;
    }
    return false;
}

const char *inside_find_change(const struct inside_policy *built, const struct inside_policy *fresh)
{
    if (built->is_transparent != fresh->is_transparent ||
        !is_same_range(inside_range(&built->range), inside_range(&fresh->range)))
        return "another value of transparent or synthetic_range";
    for (size_t i = 0; i < fresh->host_ports.count; i++) {
        const struct host_port *known =
            inside_find_host_port(&built->host_ports, fresh->host_ports.items[i].inside);

        if (!known || known->host != fresh->host_ports.items[i].host)
            return "a new host port";
    }
    return NULL;
}
