/*
 * Freezes and kills a sandbox by its cgroup, in version 2. Its processes are in a cgroup below that one, out
 * of which bubblewrap and init are taken for as long as it is frozen: init must still be able to end a
 * command.
 */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

#define FREEZER_CHILD "processes"

/* `awake` are the ids of those two. */
MUST_USE bool freezer_set(const char *cgroup, struct string_list awake, bool is_frozen, struct error *error);

/* No process gets to run again. */
void freezer_kill(const char *cgroup);
