/* The queries on `requests`: what sandboxes have asked for, and the decision on each. */
#pragma once

#include "approval/gateway/store/database.h"

enum request_list {
    REQUEST_LIST_PENDING,
    REQUEST_LIST_ACTIVE,
    REQUEST_LIST_IN_USE, /* the active ones, and those that have ended while their connections last */
    REQUEST_LIST_DECIDED,
};

/* `sandbox` is a name or an instance, or empty for all. `per_sandbox` limits only the pending list. */
json_t *request_table_list(struct database *database, enum request_list list, struct slice sandbox,
                           const struct listing *listing, uint64_t per_sandbox);

/* How many undecided requests each connected sandbox has, by its instance. */
json_t *request_table_count_undecided(struct database *database, const char *owner);

/* The hosts that a sandbox has been granted, also in the past. */
json_t *request_table_granted_hosts(struct database *database, const char *instance);

/* Up to two whose ids start with this. */
json_t *request_table_find(struct database *database, const char *prefix, const char *owner);

/* Without a port or a request line, it covers them all. */
struct revocation {
    const char *sandbox; /* a name or an instance */
    const char *owner;   /* NULL for anyone's */
    const char *id;      /* NULL for every request to the host */
    struct hostname host;
    json_t *port;
    struct request_line line;
    const char *by;
};

/* The `request_id`, `instance` and `host` of each grant that could still be revoked. */
json_t *request_table_list_granted(struct database *database);

/* In how many sandboxes it would revoke something. */
json_int_t request_table_count_revocable(struct database *database, const struct revocation *revocation);

/* Copies a decided request under a new id: as a card, or with `by`, with its decision in force again. */
void request_table_copy(struct database *database, const json_t *request, const char *new_id, const char *by);

/* The latest request with the same subject that is pending or in force; or "". */
struct request_id request_table_find_successor(struct database *database, const char *id);

/* Both also queue the change for the sidecar. The second returns the revoked. */
void request_table_decide(struct database *database, const char *instance, const char *id,
                          const char *decision, const char *by);
json_t *request_table_revoke(struct database *database, const struct revocation *revocation);

/* The decisions and revocations that were queued for a sidecar in this range of revisions. */
json_t *request_table_decisions(struct database *database, const char *instance, json_int_t after,
                                json_int_t through);

bool request_table_has(struct database *database, const char *id);

/* Returns whether the counts have changed. An id keeps the sandbox and the host that it first had. */
bool request_table_update_counts(struct database *database, const char *instance,
                                 const struct grant_entry *request);

/* Gives the undecided requests the time that a grant would now last. Returns whether that has changed any. */
bool request_table_update_ttl(struct database *database, const char *instance, json_int_t grant_ttl);

/* If a decision on the same subject is in force, queues it for the sidecar again and returns true. */
bool request_table_resend_decision(struct database *database, const char *instance,
                                   const struct grant_entry *request);

/* Replaces an undecided one with the same subject. `resembles` may be NULL. */
void request_table_add(struct database *database, const char *instance, const struct grant_entry *request,
                       json_int_t grant_ttl, const char *resembles);

/*
 * For the undecided requests that are not among `ids`, such as those from before a sidecar's restart. They
 * are deleted if `withdraws`, or if the sandbox has too many. The rest can still be decided, but nothing
 * waits for them. Returns whether the operators must be told.
 */
bool request_table_retire_others(struct database *database, const char *instance, const json_t *ids,
                                 bool withdraws);

void request_table_shift_times(struct database *database, json_int_t ms);

/*
 * After a boot, `uptime` ago. Expires every temporary grant, and revokes those that a sidecar may still hold.
 * `last_known` is a time that the earlier boot had reached.
 */
void request_table_end_temporary(struct database *database, json_int_t last_known, json_int_t uptime);

/* Deletes decisions that are older than `age_ms` and have no effect left. Returns whether there were any. */
bool request_table_prune(struct database *database, json_int_t age_ms);
