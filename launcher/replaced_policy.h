/* Keeps a policy file from being used if a sandbox may have changed it: see sandbox/files/policy_exposure.h.
 */
#pragma once

#include "base/error.h"

/* For a configuration's `check_file`. It shows the changes, and on a terminal asks whether they are the
 * user's. */
MUST_USE bool replaced_policy_check(const char *path, struct slice bytes, struct error *error);

/* The same, but it takes the answer for yes. */
MUST_USE bool replaced_policy_accept(const char *path, struct slice bytes, struct error *error);
