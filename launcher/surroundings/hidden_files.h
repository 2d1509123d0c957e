/* --hide: what the sandbox finds empty, although it is in a mount. */
#pragma once

#include "sandbox/spec.h"

/* Adds the mounts, and to `hidden` the canonical path of each. */
MUST_USE bool hidden_files_plan(struct spec *spec, struct string_list *hidden, struct error *error);
