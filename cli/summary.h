/* After a command: which connections were refused or failed, why, and what would allow each. */
#pragma once

#include "sandbox/log/log_tail.h"
#include "sandbox/state.h"

/* Finishes the tail. `lasts` is whether the sandbox does. Silent if all went through. */
void summary_print(const struct sandbox_state *state, struct log_tail *tail, bool lasts);
