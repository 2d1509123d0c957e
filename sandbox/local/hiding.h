/* Hides a file in a local sandbox that runs already. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* Mounts `stand_in` on `target`. Both are the sandbox's paths. `mounts` is its mount namespace. */
MUST_USE bool hiding_cover(int mounts, const char *stand_in, const char *target);
