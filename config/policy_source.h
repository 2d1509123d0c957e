/* Where a command's policy comes from: a file, and flags on top of it. */
#pragma once

#include "config/policy_file.h"
#include "program/flags.h"

struct policy_source {
    const char *config;
    struct string_list allow;
    struct string_list services;
    const char *mode;
    bool learns;
    bool is_non_interactive;
    const char *wait;
};

/* clang-format off */
#define POLICY_SOURCE_FLAGS(source) \
    {"config", .value = &(source)->config}, \
    {"allow", .list = &(source)->allow}, \
    {"service", .list = &(source)->services}, \
    {"mode", .value = &(source)->mode}, \
    {"learn", .is_set = &(source)->learns}, \
    {"wait", .value = &(source)->wait}, \
    {"non-interactive", .is_set = &(source)->is_non_interactive}

#define POLICY_SOURCE_HELP \
    "  --config FILE          the policy file (default: $POSTERN_CONFIG)\n" \
    "  --allow NAME           also allow NAME, or '*.NAME' for the names below it; may be repeated\n" \
    "  --service H:PORT=CIDR  also allow host H on any port, at these private addresses; may be repeated\n" \
    "  --mode MODE            allowlist, isolated, or (Docker only) open\n" \
    "  --learn                let unlisted public names through, and mark their records would_deny\n" \
    "  --wait SECONDS         hold a connection this long for a person's decision\n" \
    "  --non-interactive      never ask a person about a denied name\n"
/* clang-format on */

/* The file that --config or POSTERN_CONFIG names, or NULL. */
const char *policy_source_path(const struct policy_source *source);

/* For "$NAME" in a file: this process's environment. */
config_variable_lookup policy_source_variable;

bool policy_source_is_empty(const struct policy_source *source);

/* Tells the operator of every mistake. On success the caller frees the policy. */
MUST_USE bool policy_source_load(const struct policy_source *source, struct policy *policy,
                                 struct policy_file_notes *notes);

/* Says it loudly if the policy is learning. */
void policy_source_warn(const struct policy *policy);
