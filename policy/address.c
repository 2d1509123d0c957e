#include "policy/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

struct range {
    struct address_range span;
    enum address_class kind;
};

/* clang-format off */
#define IPV4(a, b, c, d, bits) {{{[10] = 0xff, 0xff, a, b, c, d}}, IPV4_OFFSET_BITS + (bits)}
#define GROUP(value) (value) >> 8, (value) & 0xff
#define IPV6(a, b, c, bits) {{{GROUP(a), GROUP(b), GROUP(c)}}, bits}
#define IPV6_HOST(a, b, last) {{{GROUP(a), GROUP(b), [14] = GROUP(last)}}, 128}

/*
 * Every block of IANA's two special-purpose registries, with multicast and the clouds' metadata services.
 * The first match counts. Blocks that the registries call globally reachable are refused too: they are
 * anycast services, often answered from the local network, and no web site lives in them.
 */
static const struct range ranges[] = {
    {IPV4(169, 254, 169, 254, 32), ADDRESS_METADATA},      /* most clouds */
    {IPV4(169, 254, 170,   2, 32), ADDRESS_METADATA},      /* Amazon ECS */
    {IPV4(168,  63, 129,  16, 32), ADDRESS_METADATA},      /* Azure: the one in public space */
    {IPV4(100, 100, 100, 200, 32), ADDRESS_METADATA},      /* Alibaba */
    {IPV4(192,   0,   0, 192, 32), ADDRESS_METADATA},      /* Oracle */
    {IPV4(  0,   0,   0,   0,  8), ADDRESS_UNSPECIFIED},
    {IPV4( 10,   0,   0,   0,  8), ADDRESS_PRIVATE},
    {IPV4(100,  64,   0,   0, 10), ADDRESS_SHARED},        /* carrier-grade NAT, and many VPNs */
    {IPV4(127,   0,   0,   0,  8), ADDRESS_LOOPBACK},
    {IPV4(169, 254,   0,   0, 16), ADDRESS_LINK_LOCAL},
    {IPV4(172,  16,   0,   0, 12), ADDRESS_PRIVATE},
    {IPV4(192,   0,   0,   0, 24), ADDRESS_RESERVED},      /* IETF protocol assignments */
    {IPV4(192,   0,   2,   0, 24), ADDRESS_DOCUMENTATION},
    {IPV4(192,  31, 196,   0, 24), ADDRESS_RESERVED},      /* AS112 */
    {IPV4(192,  52, 193,   0, 24), ADDRESS_RESERVED},      /* AMT */
    {IPV4(192,  88,  99,   0, 24), ADDRESS_RESERVED},      /* 6to4 relays */
    {IPV4(192, 168,   0,   0, 16), ADDRESS_PRIVATE},
    {IPV4(192, 175,  48,   0, 24), ADDRESS_RESERVED},      /* AS112 */
    {IPV4(198,  18,   0,   0, 15), ADDRESS_SYNTHETIC},     /* benchmarking, taken by fake-IP resolvers */
    {IPV4(198,  51, 100,   0, 24), ADDRESS_DOCUMENTATION},
    {IPV4(203,   0, 113,   0, 24), ADDRESS_DOCUMENTATION},
    {IPV4(224,   0,   0,   0,  4), ADDRESS_MULTICAST},
    {IPV4(240,   0,   0,   0,  4), ADDRESS_RESERVED},      /* with the broadcast address */
    {IPV4(  0,   0,   0,   0,  0), ADDRESS_PUBLIC},

    {IPV6_HOST(0xfd00, 0xec2, 0x254), ADDRESS_METADATA},   /* Amazon */
    {IPV6_HOST(0xfd20, 0xce,  0x254), ADDRESS_METADATA},   /* Google */
    {IPV6_HOST(0, 0, 0),              ADDRESS_UNSPECIFIED},
    {IPV6_HOST(0, 0, 1),              ADDRESS_LOOPBACK},
    {IPV6(0x64,   0xff9b, 1,      48), ADDRESS_PRIVATE},   /* local-use NAT64 */
    {IPV6(0x2001, 0,      0,      23), ADDRESS_RESERVED},  /* IETF protocol assignments, with Teredo */
    {IPV6(0x2001, 0xdb8,  0,      32), ADDRESS_DOCUMENTATION},
    {IPV6(0x2620, 0x4f,   0x8000, 48), ADDRESS_RESERVED},  /* AS112 */
    {IPV6(0x3fff, 0,      0,      20), ADDRESS_DOCUMENTATION},
    {IPV6(0xfc00, 0,      0,       7), ADDRESS_PRIVATE},
    {IPV6(0xfe80, 0,      0,      10), ADDRESS_LINK_LOCAL},
    {IPV6(0xfec0, 0,      0,      10), ADDRESS_PRIVATE},   /* site-local */
    {IPV6(0xff00, 0,      0,       8), ADDRESS_MULTICAST},
    {IPV6(0x2000, 0,      0,       3), ADDRESS_PUBLIC},    /* all else is unassigned or special */
};

static const struct address_range ipv4_mapped = IPV4(0, 0, 0, 0, 0);
static const struct address_range nat64       = IPV6(0x64, 0xff9b, 0, 96);
static const struct address_range six_to_four = IPV6(0x2002, 0, 0, 16);
/* clang-format on */

static const struct {
    const char *word;
    const char *cause;
} classes[] = {
    [ADDRESS_PUBLIC] = {"public", "the name resolves to a public address"},
    [ADDRESS_UNSPECIFIED] = {"unspecified", "the name resolves to an unspecified address"},
    [ADDRESS_LOOPBACK] = {"loopback", "the name resolves to a loopback address"},
    [ADDRESS_PRIVATE] = {"private", "the name resolves to a private address"},
    [ADDRESS_SHARED] = {"shared", "the name resolves to a shared (carrier-grade NAT) address"},
    [ADDRESS_LINK_LOCAL] = {"link_local", "the name resolves to a link-local address"},
    [ADDRESS_METADATA] = {"metadata", "the name resolves to a cloud metadata address"},
    [ADDRESS_SYNTHETIC] = {"synthetic", "the name resolves to a fake-IP address, which needs synthetic_dns: "
                                        "true in the policy"},
    [ADDRESS_DOCUMENTATION] = {"documentation", "the name resolves to a documentation address"},
    [ADDRESS_MULTICAST] = {"multicast", "the name resolves to a multicast address"},
    [ADDRESS_RESERVED] = {"reserved", "the name resolves to a reserved address"},
    [ADDRESS_THIS_MACHINE] = {"this_machine", "the name resolves to the machine that runs the proxy"},
    [ADDRESS_OUTSIDE_SERVICE] = {"outside_service",
                                 "the name resolves to an address that its service does not list"},
    [ADDRESS_DENIED] = {"denied", "deny_addresses covers the host's address"},
};

bool address_is_in(const struct address *address, const struct address_range *range)
{
    size_t whole = range->bits / 8;
    unsigned spare = range->bits % 8;

    if (memcmp(address->bytes, range->first.bytes, whole) != 0)
        return false;
    return spare == 0 || (address->bytes[whole] ^ range->first.bytes[whole]) >> (8 - spare) == 0;
}

struct address address_from_ipv4(const void *four_bytes)
{
    struct address address = {{[10] = 0xff, 0xff}};

    memcpy(&address.bytes[12], four_bytes, 4);
    return address;
}

bool address_is_ipv4(const struct address *address)
{
    return address_is_in(address, &ipv4_mapped);
}

/* Where a translator would deliver the packet. */
static struct address unwrap(const struct address *address)
{
    if (address_is_in(address, &nat64))
        return address_from_ipv4(&address->bytes[12]);
    if (address_is_in(address, &six_to_four))
        return address_from_ipv4(&address->bytes[2]);
    return *address;
}

static enum address_class registered_class(const struct address *address)
{
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (address_is_in(address, &ranges[i].span))
            return ranges[i].kind;
    }
    return ADDRESS_RESERVED;
}

static bool is_listed(const struct address *address, struct address_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        if (memcmp(address, &list.items[i], sizeof *address) == 0)
            return true;
    }
    return false;
}

static bool is_never_a_service(enum address_class kind)
{
    return kind == ADDRESS_UNSPECIFIED || kind == ADDRESS_LOOPBACK || kind == ADDRESS_LINK_LOCAL ||
           kind == ADDRESS_METADATA || kind == ADDRESS_MULTICAST;
}

/* This machine is a service's only if its very address is listed: a range may hold it by chance. */
static enum address_class class_for_a_service(const struct address *address,
                                              const struct address_rules *rules, bool is_own)
{
    enum address_class kind = ADDRESS_OUTSIDE_SERVICE;

    for (size_t i = 0; i < rules->range_count && kind != ADDRESS_PUBLIC; i++) {
        if (address_is_in(address, &rules->ranges[i]))
            kind = is_own && rules->ranges[i].bits < 128 ? ADDRESS_THIS_MACHINE : ADDRESS_PUBLIC;
    }
    return kind;
}

/* IPv4 is held in a corner of IPv6, which a range such as ::/0 does not mean. */
static bool is_denied(const struct address *address, struct address_ranges denied)
{
    for (size_t i = 0; i < denied.count; i++) {
        if (address_is_in(address, &denied.items[i]) &&
            address_is_ipv4(address) == address_is_ipv4(&denied.items[i].first))
            return true;
    }
    return false;
}

enum address_class address_check(const struct address *address, const struct address_rules *rules,
                                 struct checked_address *checked)
{
    struct address inner = unwrap(address);
    enum address_class kind = registered_class(&inner);
    bool is_own = is_listed(address, rules->own) || is_listed(&inner, rules->own);

    if (is_denied(address, rules->denied) || is_denied(&inner, rules->denied))
        kind = ADDRESS_DENIED;
    else if (rules->range_count > 0 && !is_never_a_service(kind))
        kind = class_for_a_service(address, rules, is_own);
    else if (kind == ADDRESS_PUBLIC || (kind == ADDRESS_SYNTHETIC && rules->synthetic_dns))
        kind = is_own ? ADDRESS_THIS_MACHINE : ADDRESS_PUBLIC;
    if (kind == ADDRESS_PUBLIC)
        checked->address = *address;
    return kind;
}

struct checked_address address_trust_configured(const struct address *address)
{
    return (struct checked_address){*address};
}

bool address_parse(struct slice text, struct address *address)
{
    char plain[INET6_ADDRSTRLEN];
    bool has_brackets = slice_starts_with(text, "[") && text.data[text.length - 1] == ']';
    struct in_addr ipv4;

    if (has_brackets)
        text = (struct slice){text.data + 1, text.length - 2};
    if (text.length >= sizeof plain || slice_has(text, '\0'))
        return false;
    snprintf(plain, sizeof plain, "%.*s", SLICE_ARGS(text));
    if (has_brackets || inet_pton(AF_INET, plain, &ipv4) != 1)
        return inet_pton(AF_INET6, plain, address->bytes) == 1;
    *address = address_from_ipv4(&ipv4);
    return true;
}

struct address_text address_format(const struct address *address)
{
    struct address_text result;

    if (address_is_ipv4(address))
        inet_ntop(AF_INET, &address->bytes[12], result.text, sizeof result.text);
    else
        inet_ntop(AF_INET6, address->bytes, result.text, sizeof result.text);
    return result;
}

/*
 * A range may hold a metadata address, as 100.64.0.0/10 does. That one address is then refused when it comes.
 */
static bool overlaps_what_is_never_a_service(const struct address_range *range)
{
    struct address inner = unwrap(&range->first);

    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (is_never_a_service(ranges[i].kind) && ranges[i].kind != ADDRESS_METADATA &&
            address_is_in(&ranges[i].span.first, range))
            return true;
    }
    return is_never_a_service(registered_class(&inner));
}

bool address_parse_any_range(struct slice text, struct address_range *range, struct error *error)
{
    struct slice length = text;
    struct slice first = slice_cut(&length, '/');
    unsigned offset = slice_has(first, ':') ? 0 : IPV4_OFFSET_BITS;
    uint64_t bits = 128 - offset;

    if (!address_parse(first, &range->first) ||
        (first.length < text.length && !slice_to_number(length, 128 - offset, &bits)))
        return error_add(error, "write an address or a range, like 10.0.0.5, 10.0.0.0/24 or fd00::/64");
    range->bits = (uint8_t)(bits + offset);
    for (unsigned bit = range->bits; bit < 128; bit++) {
        if (range->first.bytes[bit / 8] & (0x80 >> bit % 8))
            return error_add(
                error,
                "it has bits set past its prefix: write the range's first address, or the address alone");
    }
    return true;
}

bool address_parse_range(struct slice text, struct address_range *range, struct error *error)
{
    if (!address_parse_any_range(text, range, error))
        return false;
    if (range->bits < (address_is_ipv4(&range->first) ? IPV4_OFFSET_BITS + 8 : 7))
        return error_add(error, "that is a catch-all: write the range that the service is in");
    if (overlaps_what_is_never_a_service(range))
        return error_add(error, "loopback, link-local, metadata, multicast and unspecified addresses are "
                                "never allowed. For a port of this machine's loopback, use --host-port");
    return true;
}

struct address_text address_format_range(const struct address_range *range)
{
    struct address_text result = address_format(&range->first);
    size_t length = strlen(result.text);

    snprintf(result.text + length, sizeof result.text - length, "/%d",
             range->bits - (address_is_ipv4(&range->first) ? IPV4_OFFSET_BITS : 0));
    return result;
}

const char *address_class_word(enum address_class kind)
{
    return classes[kind].word;
}

const char *address_class_explain(enum address_class kind)
{
    return classes[kind].cause;
}
