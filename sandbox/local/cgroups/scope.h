/* A cgroup from systemd, as a scope, for a caller to whom none has been delegated. */
#pragma once

#include "base/error.h"
#include "config/settings.h"

#include <sys/types.h>

#define SCOPE_SUFFIX ".scope"

/*
 * Moves the process into a new scope with these limits, and returns its cgroup. NULL if there is no systemd
 * to ask, or if the process would leave a limit of the caller's behind. The error is then a clause that can
 * follow "as".
 */
const char *scope_start(const char *name, pid_t pid, struct resources limits, struct error *error);
