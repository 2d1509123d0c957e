/* A fingerprint of what a policy does. Spelling, order, comments and repeated rules do not change it. */
#pragma once

#include "base/sha256.h"
#include "policy/policy.h"

/* False when memory runs out. */
MUST_USE bool digest_policy(const struct policy *policy, struct digest *digest);

struct digest digest_base_rules(const struct base_rules *rules);
