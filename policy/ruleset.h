/* A set of rules. A match costs one hash probe for each label of the name, however many rules there are. */
#pragma once

#include "base/json.h"
#include "policy/rule.h"

struct ruleset_entry {
    const char *file; /* or profile, that it is from; NULL for a flag, and while its file is being read */
    uint32_t line;    /* there; 0 for a rule from a flag */
    char text[];      /* "name" or "*.name", canonical */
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

/* Gives this file to each rule that has a line and no file yet. The name must outlive the set. */
void ruleset_name_file(struct ruleset *set, const char *file);

void ruleset_free(struct ruleset *set);
