/* The policy file: finds Postern's keys, at the top or under DeerFlow's `sandbox`, and reads them. */
#pragma once

#include "config/keys.h"

/*
 * Reads the file's bytes, and puts every mistake into `config->problems`, which must be empty. After a
 * failure the policy is good only for keys_free_policy.
 */
MUST_USE bool policy_file_parse(struct slice bytes, struct config *config,
                                struct configuration *configuration);
