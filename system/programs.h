/* Our other programs: beside this program and never from PATH, so that all are of one version. */
#pragma once

#include "base/error.h"
#include "base/sha256.h"
#include "base/string_list.h"

/* NULL if it is missing. `architecture` is as uname has it, or NULL for ours. Others are in ../lib/postern.
 */
const char *programs_find(const char *architecture, const char *name, struct error *error);

/* Where it would be, without looking. */
const char *programs_path(const char *name);

/* The real paths of all that are there, with this program. */
struct string_list programs_installed(void);

/* The shared libraries that one of them loads, with their loader; none if it is static. */
struct string_list programs_libraries(const char *program);

/* Of the sidecar and init. NULL if one cannot be read. */
const char *programs_digest(const char *architecture, struct error *error);
