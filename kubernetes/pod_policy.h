/* Finds a policy's mistakes before a pod gets it, where they would keep the sidecar from starting. */
#pragma once

#include "config/policy_source.h"

/* `name` is for messages. On success the caller frees the policy. */
MUST_USE bool pod_policy_load(const char *name, const char *text, struct policy *policy, struct error *error);
