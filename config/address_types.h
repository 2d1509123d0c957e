#pragma once

#include "config/key.h"

/* The types of the keys that hold addresses and ports. */

#define ADDRESS_TYPES_RANGES_MAX 1024

extern const struct key_type type_ranges;          /* struct address_ranges, in order */
extern const struct key_type type_synthetic_range; /* struct address_range */
extern const struct key_type type_host_ports;      /* struct host_ports */
