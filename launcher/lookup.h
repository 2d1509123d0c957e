/*
 * What a sandbox is doing now. Its file can be out of date, because a write has failed or its supervisor was
 * killed. So a supervisor that lives is asked.
 */
#pragma once

#include "sandbox/state.h"

/* As state_load, but the status can also be SANDBOX_DEAD or SANDBOX_NOT_ANSWERING. */
MUST_USE bool lookup_sandbox(const char *name, struct sandbox_state **state, struct error *error);

/* The same for a sandbox that must exist. NULL on failure. */
struct sandbox_state *lookup_existing(const char *name, struct error *error);
