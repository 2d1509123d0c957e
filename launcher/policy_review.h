/* All warnings about a policy, as notices. `path` is the policy's file, or NULL. */
#pragma once

#include "policy/policy.h"

void policy_review_tell(const struct policy *policy);

/* Only those that config/policy_warnings.h, and so the sidecar, cannot give. */
void policy_review_tell_public_suffixes(const struct policy *policy);
