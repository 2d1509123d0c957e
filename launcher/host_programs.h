/* Asks the operator's own programs about their settings, before a sandbox starts. */
#pragma once

#include "base/string_list.h"
#include "system/child.h"

/* A sandbox may have written the working directory and `workspace`, which may be NULL. */
bool host_programs_distrust(const char *path, const char *workspace);

/* On PATH, but not in such a place. NULL if it is missing. */
const char *host_programs_find(const char *name, const char *workspace);

/* The first word is from host_programs_find. It runs in the root folder, and loads no code from such a place.
 */
struct child_result host_programs_run(struct string_list argv, const char *workspace);
