/* Where a command's policy comes from: a file, and flags on top of it. */
#pragma once

#include "common/flags.h"
#include "policy/policy_file.h"

struct policy_source {
    const char *config;
    struct flag_list allow;
    const char *mode;
    const char *wait; /* only where there is a sidecar, so not among the flags below */
};

/* clang-format off */
#define POLICY_SOURCE_FLAGS(source) \
    {"config", .value = &(source)->config}, \
    {"allow", .list = &(source)->allow}, \
    {"mode", .value = &(source)->mode}

#define POLICY_SOURCE_HELP \
    "  --config FILE      the policy file (default: $POSTERN_CONFIG)\n" \
    "  --allow NAME       also allow NAME, or '*.NAME' for the names below it; may be repeated\n" \
    "  --mode MODE        allowlist or isolated, whatever the file says\n"
/* clang-format on */

/* The file that --config or POSTERN_CONFIG names, or NULL. */
const char *policy_source_path(const struct policy_source *source);

/* For "$NAME" in a file: this process's environment. */
config_variable_lookup policy_source_variable;

bool policy_source_is_empty(const struct policy_source *source);

/* Tells the operator of every mistake. On success the caller frees the policy. */
MUST_USE bool policy_source_load(const struct policy_source *source, struct policy *policy,
                                 struct policy_file_notes *notes);

void policy_source_free(struct policy_source *source);
