/* Chooses a sandbox's backend. */
#pragma once

#include "sandbox/backend.h"

const struct backend *backends_for_spec(const struct spec *spec);

/* NULL if this Postern does not have the one that the state names. */
const struct backend *backends_for_state(const struct sandbox_state *state, struct error *error);
