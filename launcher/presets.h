/*
 * Shorthand for the names that common tools need. It is always expanded, so no policy widens with a release.
 */
#pragma once

#include "base/error.h"
#include "base/string_list.h"
#include "policy/policy.h"

#define PRESET_EXTRAS_MAX 2

/* A host that only some projects need. It is proposed, and never allowed. */
struct preset_extra {
    const char *name;
    const char *remark; /* what needs it, and its risk */
};

struct preset {
    const char *name;
    bool accepts_uploads;
    struct string_list requests; /* of its read-only form, which allows only these at its hosts; else empty */
    struct string_list rules;
    struct string_list
        mirrors; /* as PROTOCOL://HOST:PORT, each once; those that a rule can cover are among the rules too */
    struct string_list variables;      /* for a sandbox */
    const struct preset_extra *extras; /* PRESET_EXTRAS_MAX of them; an unused one has no name */
};

struct presets {
    struct preset *items;
    size_t count;
};

/* Each of `lists` is names with commas. `workspace` may be NULL. */
MUST_USE bool presets_expand(struct string_list lists, const char *workspace, struct presets *presets,
                             struct error *error);

/* Adds those of a read-only form. A host that the policy file has rules for keeps those. */
void presets_add_requests(const struct preset *preset, struct request_rules *rules,
                          struct problems *problems);

/* As presets_expand, into a policy and a sandbox's variables. */
MUST_USE bool presets_apply(struct string_list lists, const char *workspace, struct policy *policy,
                            struct string_list *variables, struct error *error);
