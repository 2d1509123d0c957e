/* Which IP addresses are public, and so may be dialled. */
#pragma once

#include "policy/base.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An IPv6 address. IPv4 is held in its mapped form, ::ffff:a.b.c.d, so the two spellings are one value. */
struct address {
    uint8_t bytes[16];
};

struct address_list {
    const struct address *items;
    size_t count;
};

/* An address that passed the check. Only address_check makes one, and the dialler takes nothing else. */
struct public_address {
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
};

struct address_rules {
    bool synthetic_dns;
    struct address_list own; /* the addresses of the machine's interfaces */
};

struct address address_from_ipv4(const void *four_bytes);
bool address_is_ipv4(const struct address *address);

/* Fills `checked` only if the result is ADDRESS_PUBLIC. */
MUST_USE enum address_class address_check(const struct address *address, const struct address_rules *rules,
                                          struct public_address *checked);

/* The class's word in the audit log. */
const char *address_class_word(enum address_class kind);

/* Why a name with such an address is refused, as a clause that does not give the address away. */
const char *address_class_explain(enum address_class kind);
