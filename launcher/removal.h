/* Ends a sandbox from outside, whatever has become of its supervisor, and removes what is left. */
#pragma once

#include "sandbox/state.h"

/* The caller should hold the name's lock. Without it, another sandbox of that name is still left alone. */
MUST_USE bool removal_remove(const struct sandbox_state *state, struct error *error);

/* If this sandbox's supervisor was killed, says so once in its log, where records may be missing. */
void removal_log_if_killed(const char *name);

/* The same, for a caller that reads the sandbox's last records itself. */
MUST_USE bool removal_remove_quietly(const struct sandbox_state *state, struct error *error);
