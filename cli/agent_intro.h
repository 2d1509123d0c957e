/* Shows in a few lines what an agent can reach and write: at its first start in a folder, and when that
 * changes. */
#pragma once

#include "sandbox/spec.h"

/* `agent` is the profile's name. False if the reader has declined. */
MUST_USE bool agent_intro_tell(const struct spec *spec, const char *agent);
