/* The part of a base policy that the sidecar enforces. It stands over every rule, service, grant and
 * learning. */
#pragma once

#include "policy/ruleset.h"
#include "policy/target.h"

/* All zeros is none. */
struct base_rules {
    struct ruleset deny;
    struct ruleset only;
    bool has_only; /* then nothing outside `only` is allowed, even if that is empty */
};

bool base_rules_are_empty(const struct base_rules *rules);

bool base_rules_forbid(const struct base_rules *rules, const struct target *target);

/* Afterwards `rules` forbids all that either did. False when memory runs out. */
MUST_USE bool base_rules_add(struct base_rules *rules, const struct base_rules *more);

/* NULL when memory runs out. */
json_t *base_rules_to_json(const struct base_rules *rules);

/* The caller frees them, whatever the result. */
MUST_USE bool base_rules_from_json(const json_t *object, struct base_rules *rules);

void base_rules_free(struct base_rules *rules);
