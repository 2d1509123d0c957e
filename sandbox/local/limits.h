/* A local sandbox's `resources`: cgroups where this user may make them, and otherwise rlimits. */
#pragma once

#include "sandbox/backend.h"

struct limits {
    struct string_list cgroups; /* for the first process to join */
    struct string_list terms;   /* NAME=VALUE, for init */
};

/* Notes the cgroups in the record, and tells the operator what is weaker than they asked, or missing. */
struct limits limits_apply(struct sandbox *sandbox);

/* Once the processes have ended. */
bool limits_remove(const json_t *record);
