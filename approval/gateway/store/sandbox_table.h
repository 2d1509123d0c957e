/* The queries on `sandboxes`, and on `connected`, which says whose sidecars are calling. */
#pragma once

#include "approval/gateway/store/database.h"

/* False if the instance or the token is taken, or the sandbox has ended. A repeat changes nothing. */
bool sandbox_table_enrol(struct database *database, const char *instance, const char *name,
                         const char *token_digest, bool is_local, const char *owner);

/* A pod may enrol again with a new token, even after it has ended. False if the instance or the token is
 * another's. */
bool sandbox_table_enrol_pod(struct database *database, const char *instance, const char *name,
                             const char *token_digest, const char *namespace);

/* Its `instance`, `name`, `owner`, `machine`, `is_local`, `is_running` and `stopped_by`; or NULL. */
json_t *sandbox_table_get(struct database *database, const char *instance);

void sandbox_table_set_facts(struct database *database, const char *instance, const json_t *facts);

/* Queues that for its sidecar, unless it has been stopped already. */
void sandbox_table_stop(struct database *database, const char *instance, const char *by);

/* Also those that have ended. Each has `instance`. */
json_t *sandbox_table_list_owned(struct database *database, const char *owner);

/* Of those that run: `sandboxes`, `connected`, `undecided` and `frozen`. */
json_t *sandbox_table_count(struct database *database);

/* Removes its token, its freeze and its undecided requests. Returns whether the sandbox is known. */
bool sandbox_table_end(struct database *database, const char *instance);

/* The instance that has this token, or "". */
struct request_id sandbox_table_find(struct database *database, const char *token_digest);

/* `has_details` adds `facts` and `traffic`. */
json_t *sandbox_table_list(struct database *database, const struct listing *listing, bool has_details);

/* A sandbox's revision grows with each change that its sidecar must fetch. */
json_int_t sandbox_table_revision(struct database *database, const char *instance);
void sandbox_table_raise_revision(struct database *database, const char *instance);

/* It counts as connected for at least `ms` from now. Returns whether it was disconnected before. */
bool sandbox_table_connect(struct database *database, const char *instance, json_int_t ms);
void sandbox_table_disconnect_after(struct database *database, const char *instance, json_int_t ms);

/* After a restart, every sandbox counts as connected for `ms`. */
void sandbox_table_connect_all(struct database *database, json_int_t ms);

/* Returns whether any sandbox's time had run out. */
bool sandbox_table_disconnect_expired(struct database *database);

/* The disconnected ones that are local, pods, or silent for `silent_ms`. Each has `instance`, `is_pod` and
 * `is_silent`. */
json_t *sandbox_table_list_absent(struct database *database, json_int_t silent_ms);

/* None is left in the future, where it would pass for a call that has fetched a later revocation. */
void sandbox_table_shift_times(struct database *database, json_int_t ms);

/* Deletes those that have ended, have no requests, and were last seen more than `age_ms` ago. */
void sandbox_table_prune(struct database *database, json_int_t age_ms);
