/* A fingerprint of what a policy does. Spelling, order, comments and repeated rules do not change it. */
#pragma once

#include "policy/policy.h"

struct digest {
    char text[sizeof "sha256:" + 64];
};

/* False when memory runs out. */
MUST_USE bool digest_policy(const struct policy *policy, struct digest *digest);

struct digest digest_bytes(struct slice bytes);
