/* Starts sandboxes, and does in them what a user would. Both add their findings, and leave nothing behind. */
#pragma once

#include "base/error.h"
#include "sandbox/spec.h"

/* Whether it starts, and the files that it writes in its workspace are the operator's. */
MUST_USE bool trials_start_and_write(struct spec *spec, struct error *error);

/* In a sandbox with small limits, and with nothing of the spec but its images and runtime: tries to pass
 * each. */
void trials_pass_limits(const struct spec *like);
