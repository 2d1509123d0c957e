#pragma once

#include "config/key.h"
#include "policy/address.h"

/* The types of the keys that hold addresses and ports. */

#define ADDRESS_TYPES_RANGES_MAX 1024

extern const struct key_type type_ranges;          /* struct address_ranges, in order */
extern const struct key_type type_synthetic_range; /* struct address_range */
extern const struct key_type type_host_ports;      /* struct host_ports */

/* False if there is no room for all. */
MUST_USE bool address_types_add_ranges(struct address_ranges *ranges, struct address_ranges more);
