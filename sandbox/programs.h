/* Our other programs: beside this program and never from PATH, so that all are of one version. */
#pragma once

#include "policy/digest.h"
#include "sandbox/keep.h"

/* NULL, and says why, if it is missing. */
const char *programs_find(const char *name);

/* The real paths of all that are there, with this program. */
struct words programs_installed(void);

/* The shared libraries that one of them loads, with their loader; none if it is static. */
struct words programs_libraries(const char *program);

/* Of the sidecar and init. NULL, and says why, if one cannot be read. */
const char *programs_digest(void);
