/* The files and variables by which a sandbox's clients trust its own authority, beside this machine's. */
#pragma once

#include "sandbox/backend.h"

/*
 * Both do nothing unless the policy opens TLS, or this machine has authorities of its own. The first adds the
 * mounts and variables to the spec.
 */
void trust_folder_plan(struct sandbox *sandbox);

/* Makes the authority and the folder, and gives the sandbox what its sidecar needs. state_forget removes the
 * folder. */
MUST_USE bool trust_folder_make(struct sandbox *sandbox, struct error *error);
