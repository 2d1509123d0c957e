/* Which IP addresses are public, and so may be dialled. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* An IPv6 address. IPv4 is held in its mapped form, ::ffff:a.b.c.d, so the two spellings are one value. */
struct address {
    uint8_t bytes[16];
};

struct address_list {
    const struct address *items;
    size_t count;
};

/* `bits` counts in the IPv6 form. */
struct address_range {
    struct address first;
    uint8_t bits;
};

struct address_ranges {
    struct address_range *items;
    size_t count;
};

/* With room for brackets and a port, or a prefix's length. */
struct address_text {
    char text[46 + sizeof "[]:65535"];
};

/* The dialler takes nothing else. Only address_check and address_trust_configured make one. */
struct checked_address {
    struct address address;
};

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_UNSPECIFIED,
    ADDRESS_LOOPBACK,
    ADDRESS_PRIVATE,
    ADDRESS_SHARED,
    ADDRESS_LINK_LOCAL,
    ADDRESS_METADATA,
    ADDRESS_SYNTHETIC,
    ADDRESS_DOCUMENTATION,
    ADDRESS_MULTICAST,
    ADDRESS_RESERVED,
    ADDRESS_THIS_MACHINE,
    ADDRESS_OUTSIDE_SERVICE,
    ADDRESS_DENIED,
};

struct address_rules {
    bool synthetic_dns;
    struct address_list own;            /* the addresses of the machine's interfaces */
    const struct address_range *ranges; /* a service's, which take the place of all that is public */
    size_t range_count;
    struct address_ranges denied; /* these win over all else */
};

#define IPV4_OFFSET_BITS 96

struct address address_from_ipv4(const void *four_bytes);
bool address_is_ipv4(const struct address *address);

/* Only the plain spellings: four decimal numbers, or IPv6 with or without brackets. */
MUST_USE bool address_parse(struct slice text, struct address *address);
struct address_text address_format(const struct address *address);

/* ADDRESS or ADDRESS/BITS. */
MUST_USE bool address_parse_any_range(struct slice text, struct address_range *range, struct error *error);

/* The same, as far as a service may have it. */
MUST_USE bool address_parse_range(struct slice text, struct address_range *range, struct error *error);
struct address_text address_format_range(const struct address_range *range);
bool address_is_in(const struct address *address, const struct address_range *range);

/* Fills `checked` only if the result is ADDRESS_PUBLIC, which stands for a service's own addresses too. */
MUST_USE enum address_class address_check(const struct address *address, const struct address_rules *rules,
                                          struct checked_address *checked);

/*
 * Skips the check, for a destination that the operator configured and no client can choose: the upstream
 * proxy, and what a published port leads to. These are usually private addresses.
 */
struct checked_address address_trust_configured(const struct address *address);

/* The class's word in the audit log. */
const char *address_class_word(enum address_class kind);

/* Why a name with such an address is refused, as a clause that does not give the address away. */
const char *address_class_explain(enum address_class kind);
