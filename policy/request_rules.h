/* The `requests` list: for each host, which requests are allowed, need a person, or are denied. */
#pragma once

#include "policy/request_pattern.h"
#include "policy/ruleset.h"

#define REQUEST_ENTRIES_MAX 256
#define REQUEST_PATTERNS_MAX 256 /* in one list */

/* In the order in which they win. */
enum request_action {
    ACTION_DENY,
    ACTION_ASK,
    ACTION_ALLOW,
    ACTION_COUNT,
};

/* How each but the last is written, in order, and then NULL. */
extern const char *const request_action_words[];

/* In byte order. */
struct request_patterns {
    struct request_pattern *items;
    size_t count;
};

struct request_entry {
    const struct ruleset_entry *host;
    struct request_patterns lists[ACTION_COUNT];
    bool otherwise_asks;
    bool has_paths;          /* some pattern is neither read nor write */
    uint64_t upload_limit;   /* 0 for the general one */
    unsigned open_questions; /* of all its patterns */
};

/* All zeros is empty. There is one entry for each of `hosts`, in their order. */
struct request_rules {
    struct ruleset hosts;
    struct request_entry *entries;
};

struct request_verdict {
    struct refusal refusal;
    bool asks;        /* a person may overrule the refusal */
    bool would_deny;  /* only learning lets it through */
    const char *rule; /* the pattern that decided, if one did; the policy owns it */
};

/* The entry for this host, which is made if there is none. It is valid until the next call. NULL after a
 * mistake. */
struct request_entry *request_rules_entry(struct request_rules *rules, struct slice host,
                                          struct problems *problems, struct place place);

void request_rules_add(struct request_entry *entry, enum request_action action, struct slice pattern,
                       struct problems *problems, struct place place);

/* The entry with the most exact host, or NULL. */
const struct request_entry *request_rules_find(const struct request_rules *rules,
                                               const struct hostname *host);

/* Every reading of the path must come to the same. */
MUST_USE struct request_verdict request_rules_judge(const struct request_entry *entry,
                                                    const struct request_facts *request);

void request_rules_free(struct request_rules *rules);
