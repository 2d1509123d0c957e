/* The policy file: finds the `network` block, at the top or under DeerFlow's `sandbox`, and reads it. */
#pragma once

#include "config/config.h"
#include "config/settings.h"
#include "policy/policy.h"

#define POLICY_FILE_VERSION 1

/* What the file says beside the policy. */
struct policy_file_notes {
    struct settings *settings; /* set by a caller that wants them read, and freed by it whatever happens */
    char image[POLICY_IMAGE_SIZE];
    bool has_approval_wait;
    bool is_deerflow_without_mode; /* DeerFlow would read that as open, and we do not: tell the operator */
};

/*
 * Reads the file's bytes into a policy fresh from policy_init, and every mistake into an empty `problems`.
 * After a failure the policy is good only for policy_free.
 */
MUST_USE bool policy_file_parse(struct slice bytes, config_variable_lookup *lookup, struct policy *policy,
                                struct policy_file_notes *notes, struct problems *problems);
