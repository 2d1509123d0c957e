/* One sandbox's requests and grants: which names and HTTP requests a person has been asked about, and what
 * they said. */
#pragma once

#include "policy/policy.h"
#include "policy/request_line.h"

#define GRANT_TABLE_UNDECIDED_MAX 256
#define GRANT_TABLE_UNDECIDED_LINES_MAX 32 /* of those, so that they leave room for names */
#define GRANT_TABLE_ENTRIES_MAX 4096

/* 128 random bits in lower-case hexadecimal. All zeros is none. */
struct request_id {
    char text[33];
};

enum decision_kind {
    DECISION_DENY,
    DECISION_ALLOW_TEMPORARY,
    DECISION_ALLOW_SANDBOX,
    DECISION_ALLOW_ONCE, /* only for one that has a request line */
    DECISION_REVOKE,     /* takes any of those back */
    DECISION_NONE,
};

/* How each but the last is written, in order, and then NULL. */
extern const char *const decision_kind_words[];

/* A decision, with all that is needed by a grant table that has never seen its request. */
struct decision {
    struct request_id id;
    struct hostname host;
    uint16_t port;
    enum decision_kind kind;
    uint32_t seconds_left; /* of a temporary grant */
    char by[65];
    struct request_line line;
};

struct grant_entry {
    struct request_id id;
    struct hostname host;
    uint16_t port;
    enum decision_kind decision;
    uint32_t attempts;
    uint32_t waiting;
    uint64_t lapses_at;
    struct request_line line;
};

/*
 * Set the first two, and leave the rest zero. Times are milliseconds on a clock that counts suspend. An entry
 * is valid until the grant table next changes.
 */
struct grant_table {
    bool remembers_denials;
    uint32_t grant_ttl;          /* seconds: no temporary grant lasts longer, whatever its decision says */
    struct grant_entry *entries; /* oldest first, one for each host, port and request line */
    size_t count;
};

enum grant_table_result {
    GRANT_TABLE_APPLIED,
    GRANT_TABLE_UNCHANGED, /* a repetition, or of no effect any more */
    GRANT_TABLE_CONFLICT,
    GRANT_TABLE_FULL,
};

MUST_USE bool request_id_parse(struct slice text, struct request_id *id);

/* The same digits in the groups of RFC 9562. */
struct request_uuid {
    char text[37];
};
struct request_uuid request_id_as_uuid(const struct request_id *id);

/* Its dashes may be anywhere, or missing as in a static pod's UID. */
MUST_USE bool request_id_parse_uuid(struct slice text, struct request_id *id);

bool request_id_equals(const struct request_id *one, const struct request_id *other);

/* DECISION_NONE for any other word. */
enum decision_kind decision_parse_kind(const char *word);

/* The undecided request, or the decision in force, or NULL. `line` is NULL for the name itself. */
struct grant_entry *grant_table_find(struct grant_table *grants, const struct hostname *host, uint16_t port,
                                     const struct request_line *line, uint64_t now);

/* For what grant_table_find does not know. NULL if there is no room. */
struct grant_entry *grant_table_raise(struct grant_table *grants, const struct hostname *host, uint16_t port,
                                      const struct request_line *line, struct request_id id, uint64_t now);

/* For each time that the entry lets something through. One that allows once lapses with that. */
void grant_entry_use(struct grant_entry *entry);

MUST_USE enum grant_table_result grant_table_apply(struct grant_table *grants,
                                                   const struct decision *decision, uint64_t now);

size_t grant_table_count_undecided(const struct grant_table *grants);

/* Drops the undecided requests that this policy would not raise. */
void grant_table_withdraw_needless(struct grant_table *grants, const struct policy *policy);

/* Keeps only the undecided requests. */
void grant_table_forget_decisions(struct grant_table *grants);

/* What a decision makes of a name that the policy found to be REASON_NOT_ALLOWED. */
MUST_USE struct verdict decision_verdict(enum decision_kind kind, const struct hostname *host);

void grant_table_free(struct grant_table *grants);
