/* A local sandbox's `resources`: cgroups where this user may make them, and otherwise rlimits. */
#pragma once

#include "base/error.h"
#include "sandbox/backend.h"

struct limits {
    struct string_list cgroups;     /* for the first process to join */
    struct string_list init_config; /* NAME=VALUE, for init */
};

/* Notes the cgroups in the state. Gives a notice of each limit that is weaker than was asked, or missing. */
struct limits limits_apply(struct sandbox *sandbox);

/* Once the processes have ended. */
bool limits_remove(const struct sandbox_state *state, struct error *error);
