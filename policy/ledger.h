/* One sandbox's requests and grants: which names a person has been asked about, and what they said. */
#pragma once

#include "policy/policy.h"

#define LEDGER_UNDECIDED_MAX 256
#define LEDGER_ENTRIES_MAX 4096

/* 128 random bits in lower-case hexadecimal. All zeros is none. */
struct request_id {
    char text[33];
};

enum decision {
    DECISION_DENY,
    DECISION_ALLOW_TEMPORARY,
    DECISION_ALLOW_SANDBOX,
    DECISION_REVOKE, /* takes any of those back */
    DECISION_NONE,
};

/* How each but the last is written, in order, and then NULL. */
extern const char *const ledger_decision_words[];

/* A decision, with all that is needed by a ledger that has never seen its request. */
struct ruling {
    struct request_id id;
    struct hostname host;
    uint16_t port;
    enum decision decision;
    uint32_t seconds_left; /* of a temporary grant */
    char by[65];
};

struct ledger_entry {
    struct request_id id;
    struct hostname host;
    uint16_t port;
    enum decision decision;
    uint32_t attempts;
    uint32_t waiting;
    uint64_t lapses_at;
};

/*
 * Set the first two, and leave the rest zero. Times are milliseconds on a clock that counts suspend. An entry
 * is valid until the ledger next changes.
 */
struct ledger {
    bool remembers_denials;
    uint32_t grant_ttl;           /* seconds: no temporary grant lasts longer, whatever its ruling says */
    struct ledger_entry *entries; /* oldest first, one for each host and port */
    size_t count;
};

enum ledger_result {
    LEDGER_APPLIED,
    LEDGER_UNCHANGED, /* a repetition, or of no effect any more */
    LEDGER_CONFLICT,
    LEDGER_FULL,
};

MUST_USE bool ledger_parse_id(struct slice text, struct request_id *id);

/* The same digits in the groups of RFC 9562. */
struct request_uuid {
    char text[37];
};
struct request_uuid ledger_uuid(const struct request_id *id);

bool ledger_is_same_id(const struct request_id *one, const struct request_id *other);

/* DECISION_NONE for any other word. */
enum decision ledger_parse_decision(const char *word);

/* The undecided request, or the decision in force, or NULL. */
struct ledger_entry *ledger_find(struct ledger *ledger, const struct hostname *host, uint16_t port,
                                 uint64_t now);

/* For a host and port that ledger_find does not know. NULL if there is no room. */
struct ledger_entry *ledger_raise(struct ledger *ledger, const struct hostname *host, uint16_t port,
                                  struct request_id id, uint64_t now);

MUST_USE enum ledger_result ledger_apply(struct ledger *ledger, const struct ruling *ruling, uint64_t now);

size_t ledger_count_undecided(const struct ledger *ledger);

/* Drops the undecided requests that this policy would not raise. */
void ledger_withdraw_needless(struct ledger *ledger, const struct policy *policy);

/* Keeps only the undecided requests. */
void ledger_forget_decisions(struct ledger *ledger);

/* What a decision makes of a name that the policy found to be REASON_NOT_ALLOWED. */
MUST_USE struct verdict ledger_verdict(enum decision decision, const struct hostname *host);

void ledger_free(struct ledger *ledger);
