/* What a sandbox gets of the operator's machine, beyond the mounts that were asked for. */
#pragma once

#include "sandbox/backend.h"

/* After the backend's `prepare`, and before mounts_guard. Nothing is made yet. */
MUST_USE bool surroundings_plan(struct sandbox *sandbox, struct error *error);

/* Makes the files, once the sandbox has its lock. */
MUST_USE bool surroundings_make(const struct spec *spec, struct error *error);
