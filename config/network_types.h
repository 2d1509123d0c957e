/* The types of the keys that say what a sandbox may reach. */
#pragma once

#include "config/key.h"

extern const struct key_type type_rules;    /* struct ruleset, in a policy */
extern const struct key_type type_services; /* struct services */
