/* A policy as JSON: its `network` block, with the keys of the policy file. It never holds a password. */
#pragma once

#include "base/error.h"
#include "config/keys.h"

/* Both give NULL when memory runs out. The first leaves out the keys that do not count. */
json_t *policy_json_write(const struct policy *policy);
json_t *policy_json_write_with_defaults(const struct policy *policy);

/* On success the caller frees the policy. */
MUST_USE bool policy_json_read(json_t *block, struct policy *policy, struct error *error);
