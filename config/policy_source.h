/* Where a command's policy and settings come from, in layers: a profile, then each file, then the flags. */
#pragma once

#include "base/error.h"
#include "config/keys.h"

/* All zeros is empty. */
struct policy_source {
    const char *profile_name; /* of a built-in profile, with its text; or NULL */
    const char *profile_text;
    struct string_list files;
    struct string_list arguments[KEYS_MAX]; /* of each key's flag, in the table's order */
};

/* The files that --config names, or else the one in POSTERN_CONFIG. The list must not be added to. */
struct string_list policy_source_files(const struct policy_source *source);

/* One of those that is not a regular file, and so can be read only once; or NULL. */
const char *policy_source_find_pipe(const struct policy_source *source);

/* The arguments that this flag was given. */
struct string_list *policy_source_flag(struct policy_source *source, const char *flag);

/* Whether nothing in it says what may be reached. */
bool policy_source_is_empty(const struct policy_source *source);

/* Reports every mistake, and warns of keys that have no effect. On success the caller frees the policy. */
MUST_USE bool policy_source_load(const struct policy_source *source, struct configuration *configuration,
                                 struct error *error);

/* The flags alone, for a command that reads no file and has no flag of the policy. */
MUST_USE bool policy_source_load_flags(const struct policy_source *source, struct settings *settings,
                                       struct error *error);

/* Gives a loud notice if the policy is learning. */
void policy_source_warn(const struct policy *policy);
