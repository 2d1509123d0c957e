/*
 * Shorthand for the names that common tools need. It is always expanded, so no policy widens with a release.
 */
#pragma once

#include "common/flags.h"
#include "policy/policy.h"
#include "sandbox/keep.h"

#define PRESETS_HELP \
    "  --preset LIST          also allow what these tools need: python,node,... (see `postern init " \
    "--help`)\n"

struct preset {
    const char *name;
    bool accepts_uploads;
    struct words rules;
    struct words
        mirrors; /* as PROTOCOL://HOST:PORT, each once; those that a rule can cover are among the rules too */
    struct words variables; /* for a sandbox */
};

struct presets {
    struct preset *items;
    size_t count;
};

/* Each of `lists` is names with commas. `workspace` may be NULL. Says why it fails. */
MUST_USE bool presets_expand(struct flag_list lists, const char *workspace, struct presets *presets);

/* The same, into a policy and a sandbox's variables. */
MUST_USE bool presets_apply(struct flag_list lists, const char *workspace, struct policy *policy,
                            struct words *variables);
