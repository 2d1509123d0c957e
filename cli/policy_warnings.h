/* What is valid in a policy, and yet is probably not what its writer meant. */
#pragma once

#include "policy/policy.h"

/* `path` is the policy's file, or NULL. */
void policy_warnings_tell(const struct policy *policy, const char *path);
