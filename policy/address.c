#include "policy/address.h"

#include <string.h>

struct range {
    uint8_t prefix[16];
    uint8_t bits;
    enum address_class kind;
};

/* clang-format off */
#define IPV4(a, b, c, d, bits) {[10] = 0xff, 0xff, a, b, c, d}, 96 + (bits)
#define GROUP(value) (value) >> 8, (value) & 0xff
#define IPV6(a, b, c, bits) {GROUP(a), GROUP(b), GROUP(c)}, bits
#define IPV6_HOST(a, b, last) {GROUP(a), GROUP(b), [14] = GROUP(last)}, 128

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

static const struct range ipv4_mapped = {IPV4(0, 0, 0, 0, 0),        ADDRESS_PUBLIC};
static const struct range nat64       = {IPV6(0x64, 0xff9b, 0, 96),  ADDRESS_PUBLIC};
static const struct range six_to_four = {IPV6(0x2002, 0, 0, 16),     ADDRESS_PUBLIC};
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
};

static bool is_within(const struct address *address, const struct range *range)
{
    size_t whole = range->bits / 8;
    unsigned spare = range->bits % 8;

    if (memcmp(address->bytes, range->prefix, whole) != 0)
        return false;
    return spare == 0 || (address->bytes[whole] ^ range->prefix[whole]) >> (8 - spare) == 0;
}

struct address address_from_ipv4(const void *four_bytes)
{
    struct address address = {{[10] = 0xff, 0xff}};

    memcpy(&address.bytes[12], four_bytes, 4);
    return address;
}

bool address_is_ipv4(const struct address *address)
{
    return is_within(address, &ipv4_mapped);
}

/* Where a translator would deliver the packet. */
static struct address unwrap(const struct address *address)
{
    if (is_within(address, &nat64))
        return address_from_ipv4(&address->bytes[12]);
    if (is_within(address, &six_to_four))
        return address_from_ipv4(&address->bytes[2]);
    return *address;
}

static enum address_class registered_class(const struct address *address)
{
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (is_within(address, &ranges[i]))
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

enum address_class address_check(const struct address *address, const struct address_rules *rules,
                                 struct public_address *checked)
{
    struct address inner = unwrap(address);
    enum address_class kind = registered_class(&inner);

    if (kind != ADDRESS_PUBLIC && !(kind == ADDRESS_SYNTHETIC && rules->synthetic_dns))
        return kind;
    if (is_listed(address, rules->own) || is_listed(&inner, rules->own))
        return ADDRESS_THIS_MACHINE;
    checked->address = *address;
    return ADDRESS_PUBLIC;
}

const char *address_class_word(enum address_class kind)
{
    return classes[kind].word;
}

const char *address_class_explain(enum address_class kind)
{
    return classes[kind].cause;
}
