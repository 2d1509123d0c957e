/* --ssh: a service, the host's known keys, and settings that lead the sandbox's ssh to the agent's filter. */
#pragma once

#include "sandbox/spec.h"

/* It asks the operator's own ssh, so aliases in ~/.ssh/config work. */
MUST_USE bool ssh_access_plan(struct spec *spec, struct error *error);
