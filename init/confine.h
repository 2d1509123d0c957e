/* What init gives up before anything else runs. Each step ends the process if it fails. */
#pragma once

#include <stdbool.h>

/* From root to a user without capabilities, for good. */
void confine_drop_privileges(void);

/* Hides init from the sandbox's other processes, and loads a seccomp filter that every command inherits. */
void confine_self(void);

/* From now on, no change to this resource limit has an effect, for this process and all that it starts. */
bool confine_fix_limit(unsigned resource);
