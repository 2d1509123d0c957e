/* A set of rules. A match costs one hash probe for each label of the name, however many rules there are. */
#pragma once

#include "base/json.h"
#include "policy/rule.h"

struct ruleset_entry {
    uint32_t line; /* in the policy file; 0 for a rule from a flag */
    char text[];   /* "name" or "*.name", canonical */
};

/* All zeros is the empty set. */
struct ruleset {
    struct ruleset_entry **entries; /* in the order of their adding */
    size_t count;
    struct ruleset_slot *slots;
    size_t slot_count;
};

/* A rule that is already there keeps its first line. False when memory runs out. */
MUST_USE bool ruleset_add(struct ruleset *set, const struct rule *rule, uint32_t line);

/* The most specific rule that covers the name, or NULL. The set owns it. */
const struct ruleset_entry *ruleset_match(const struct ruleset *set, const struct hostname *name);

/* The rule's name; for a wildcard, one below it that no real rule spells out. False if none is short enough.
 */
MUST_USE bool ruleset_sample(const struct ruleset_entry *rule, struct hostname *name);

/* The rules' texts in byte order, and then NULL. The caller frees the array. NULL when memory runs out. */
const char **ruleset_sorted(const struct ruleset *set);

/* The first `most` of those. NULL when memory runs out. */
json_t *ruleset_to_json(const struct ruleset *set, size_t most);

void ruleset_free(struct ruleset *set);
