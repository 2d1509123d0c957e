/* What makes a sandbox feel like the operator's machine: time zone, locale, terminal, and a name for the
 * user. */
#pragma once

#include "sandbox/spec.h"

void locality_supply(struct spec *spec);
