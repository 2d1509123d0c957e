#include "approval/gateway/store/request_table.h"

#include "approval/client/messages.h"
#include "approval/gateway/store/sandbox_table.h"

/* A sidecar rounds a grant's time down, so it asks again shortly before the grant expires here. */
#define EXPIRY_MARGIN_MS 2000

/* For the values of with_request. */
#define SAME_SUBJECT \
    "instance = :instance AND host = :host AND port = :port AND method IS :method AND path IS :path"

/* clang-format off */
#define SELECT_REQUESTS \
    "SELECT request_id, sandbox, instance, owner, connected, host, port, method, path, resembles, attempts, waiting, " \
    SQL_TIME("created_at") ", max(0, now() - created_at) / 1000 AS age_seconds, temporary_grant_ttl, status, " \
    "decision, decided_by, " SQL_TIME("decided_at") ", revoked_by, " SQL_TIME("revoked_at") ", " \
    SQL_TIME("expires_at") ", open_connections, " \
    "iif(status = 'active', (expires_at - now() + 999) / 1000, NULL) AS seconds_left FROM request_status "

#define IS_DECIDED_AND_WANTED \
    "request_status.decided_at > 0 AND :sandbox IN ('', sandbox, instance) AND " SQL_IS_OWNERS \
    "    AND (:search = '' OR instr(lower(sandbox || ' ' || owner || ' ' || host || ':' || port" \
    "        || coalesce(path, '') || ' ' || decided_by || ' ' || coalesce(revoked_by, '')), lower(:search)))"

#define GRANTS_FIRST " ORDER BY decision = 'deny', request_status.decided_at DESC LIMIT :limit OFFSET :offset"

#define UNDECIDED \
    " FROM requests INDEXED BY requests_undecided CROSS JOIN connected USING (instance)" \
    "    CROSS JOIN sandboxes USING (instance) WHERE requests.revision IS NULL AND " SQL_IS_OWNERS

static const char *const list_queries[] = {
    /* Each sandbox's first comes before any sandbox's second, so that none can crowd the others out. */
    [REQUEST_LIST_PENDING] = SELECT_REQUESTS
        "JOIN (SELECT requests.rowid AS serial,"
        "    row_number() OVER (PARTITION BY instance ORDER BY requests.rowid) AS place" UNDECIDED
        "    AND :sandbox IN ('', name, instance)"
        "    AND instr(lower(name || ' ' || owner || ' ' || host), lower(:search))) USING (serial)"
        "    WHERE place <= :per_sandbox ORDER BY place, serial LIMIT :limit OFFSET :offset",
    [REQUEST_LIST_ACTIVE] = SELECT_REQUESTS "WHERE status = 'active' AND " IS_DECIDED_AND_WANTED GRANTS_FIRST,
    [REQUEST_LIST_IN_USE] = SELECT_REQUESTS
        "WHERE (status = 'active' OR (status IN ('expired', 'once') AND open_connections > 0))"
        "    AND " IS_DECIDED_AND_WANTED GRANTS_FIRST,
    [REQUEST_LIST_DECIDED] = SELECT_REQUESTS "WHERE " IS_DECIDED_AND_WANTED
        "    ORDER BY request_status.decided_at DESC LIMIT :limit OFFSET :offset",
};

#define IS_REVOCABLE \
    "host = :host AND port = coalesce(:port, port) AND request_id = coalesce(:id, request_id)" \
    "    AND decision IS NOT NULL AND (:method IS NULL OR (method = :method AND path = :path))" \
    "    AND revoked_at IS NULL AND instance IN (SELECT instance FROM sandboxes" \
    "        WHERE :sandbox IN (name, instance) AND token_digest IS NOT NULL AND " SQL_IS_OWNERS ")"
/* clang-format on */

json_t *request_table_list(struct database *database, enum request_list list, struct slice sandbox,
                           const struct listing *listing, uint64_t per_sandbox)
{
    json_t *values = json_pack("{ss% ss? ss sI sI sI}", "sandbox", sandbox.data, sandbox.length, "owner",
                               listing->owner, "search", listing->search, "limit", (json_int_t)listing->limit,
                               "offset", (json_int_t)listing->offset, "per_sandbox", (json_int_t)per_sandbox);

    return database_with_boolean(database_rows(database, list_queries[list], values), "connected");
}

static json_t *parsed_result(json_t *row)
{
    json_t *result = json_loads(json_text(row, "result"), 0, NULL);

    json_decref(row);
    return result;
}

json_t *request_table_count_undecided(struct database *database, const char *owner)
{
    return parsed_result(database_row(database,
                                      "SELECT json_group_object(instance, count) AS result"
                                      "    FROM (SELECT instance, count(*) AS count" UNDECIDED
                                      " GROUP BY instance)",
                                      json_pack("{ss?}", "owner", owner)));
}

json_t *request_table_granted_hosts(struct database *database, const char *instance)
{
    return parsed_result(
        database_row(database,
                     "SELECT json_group_array(DISTINCT host) AS result FROM requests"
                     "    WHERE instance = :instance AND decision != 'deny' AND revoked_at IS NULL",
                     json_pack("{ss}", "instance", instance)));
}

json_t *request_table_find(struct database *database, const char *prefix, const char *owner)
{
    json_t *matches = database_rows(
        database,
        SELECT_REQUESTS "WHERE request_id BETWEEN :prefix AND :prefix || 'g' AND " SQL_IS_OWNERS " LIMIT 2",
        json_pack("{ss ss?}", "prefix", prefix, "owner", owner));

    return database_with_boolean(matches, "connected");
}

static void queue_for_sidecar(struct database *database, const char *instance, const char *id)
{
    sandbox_table_raise_revision(database, instance);
    database_run(database,
                 "UPDATE requests SET revision = (SELECT revision FROM sandboxes WHERE instance = :instance)"
                 "    WHERE request_id = :id",
                 json_pack("{ss ss}", "instance", instance, "id", id));
}

static void queue_each_for_sidecar(struct database *database, const json_t *requests)
{
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        queue_for_sidecar(database, json_text(request, "instance"), json_text(request, "request_id"));
    }
}

void request_table_decide(struct database *database, const char *instance, const char *id,
                          const char *decision, const char *by)
{
    database_run(
        database,
        "UPDATE requests SET decision = :decision, decided_by = :by, decided_at = now(), waiting = 0,"
        "    expires_at = iif(:decision = 'allow_temporary', now() + 1000 * temporary_grant_ttl, NULL)"
        "    WHERE request_id = :id",
        json_pack("{ss ss ss}", "id", id, "decision", decision, "by", by));
    queue_for_sidecar(database, instance, id);
}

static json_t *with_revocation(const struct revocation *revocation)
{
    json_t *values = json_pack("{ss ss? ss? ss sO? ss}", "sandbox", revocation->sandbox, "owner",
                               revocation->owner, "id", revocation->id, "host", revocation->host.text, "port",
                               revocation->port, "by", revocation->by);

    return messages_add_line(values, &revocation->line);
}

json_t *request_table_list_granted(struct database *database)
{
    return database_rows(database,
                         "SELECT request_id, instance, host FROM requests JOIN sandboxes USING (instance)"
                         "    WHERE decision != 'deny' AND revoked_at IS NULL AND token_digest IS NOT NULL",
                         NULL);
}

json_int_t request_table_count_revocable(struct database *database, const struct revocation *revocation)
{
    return database_number(database, "SELECT count(DISTINCT instance) FROM requests WHERE " IS_REVOCABLE,
                           with_revocation(revocation));
}

struct request_id request_table_find_successor(struct database *database, const char *id)
{
    return database_id(
        database,
        "SELECT later.request_id FROM requests AS old JOIN request_status AS later USING (instance, host, "
        "port)"
        "    WHERE old.request_id = :id AND later.method IS old.method AND later.path IS old.path"
        "    AND later.status IN ('pending', 'active') ORDER BY later.serial DESC",
        json_pack("{ss}", "id", id));
}

void request_table_copy(struct database *database, const json_t *request, const char *new_id, const char *by)
{
    json_t *values =
        json_pack("{ss ss ss?}", "id", json_text(request, "request_id"), "new", new_id, "by", by);

    database_run(database,
                 "DELETE FROM requests WHERE decision IS NULL AND (instance, host, port, method, path) IS"
                 "    (SELECT instance, host, port, method, path FROM requests WHERE request_id = :id)",
                 json_incref(values));
    database_run(
        database,
        "INSERT INTO requests (request_id, instance, host, port, method, path, resembles, attempts, waiting,"
        "    temporary_grant_ttl, created_at, decision, decided_by, decided_at, expires_at)"
        "    SELECT :new, instance, host, port, method, path, resembles, attempts, 0, temporary_grant_ttl,"
        "    created_at, iif(:by IS NULL, NULL, decision), :by, iif(:by IS NULL, NULL, now()),"
        "    iif(:by IS NULL, NULL, expires_at) FROM requests WHERE request_id = :id",
        values);
    if (by)
        queue_for_sidecar(database, json_text(request, "instance"), new_id);
}

/* Expired grants count too, as connections may have outlived them. */
json_t *request_table_revoke(struct database *database, const struct revocation *revocation)
{
    json_t *revoked =
        database_rows(database,
                      "UPDATE requests SET revoked_at = now(), revoked_by = :by WHERE " IS_REVOCABLE
                      "    RETURNING request_id, instance, host, port, method, path, decision,"
                      "        instance IN (SELECT instance FROM connected WHERE has_called) AS connected",
                      with_revocation(revocation));

    queue_each_for_sidecar(database, revoked);
    return database_with_boolean(revoked, "connected");
}

json_t *request_table_decisions(struct database *database, const char *instance, json_int_t after,
                                json_int_t through)
{
    return database_rows(
        database,
        "SELECT request_id, host, port, method, path,"
        "    iif(revoked_at IS NULL, decision, 'revoke') AS decision,"
        "    min(temporary_grant_ttl, max(0, expires_at - now()) / 1000) AS seconds_left,"
        "    coalesce(revoked_by, decided_by) AS decided_by FROM requests"
        "    WHERE instance = :instance AND revision > :after AND revision <= :through ORDER BY revision",
        json_pack("{ss sI sI}", "instance", instance, "after", after, "through", through));
}

static json_t *with_request(const char *instance, const struct grant_entry *request)
{
    return messages_add_line(json_pack("{ss ss ss si sI sI}", "instance", instance, "id", request->id.text,
                                       "host", request->host.text, "port", request->port, "attempts",
                                       (json_int_t)request->attempts, "waiting",
                                       (json_int_t)request->waiting),
                             &request->line);
}

bool request_table_has(struct database *database, const char *id)
{
    return database_number(database, "SELECT 1 FROM requests WHERE request_id = :id",
                           json_pack("{ss}", "id", id)) == 1;
}

bool request_table_update_counts(struct database *database, const char *instance,
                                 const struct grant_entry *request)
{
    return database_run(database,
                        "UPDATE requests SET attempts = :attempts, waiting = :waiting"
                        "    WHERE request_id = :id AND instance = :instance AND decision IS NULL"
                        "    AND (attempts, waiting) != (:attempts, :waiting)",
                        with_request(instance, request));
}

bool request_table_update_ttl(struct database *database, const char *instance, json_int_t grant_ttl)
{
    return database_run(database,
                        "UPDATE requests SET temporary_grant_ttl = :ttl"
                        "    WHERE instance = :instance AND revision IS NULL AND temporary_grant_ttl != :ttl",
                        json_pack("{ss sI}", "instance", instance, "ttl", grant_ttl));
}

bool request_table_resend_decision(struct database *database, const char *instance,
                                   const struct grant_entry *request)
{
    json_t *values = with_request(instance, request);

    json_object_set_new(values, "margin", json_integer(EXPIRY_MARGIN_MS));
    database_run(database,
                 "UPDATE requests SET expires_at = now() WHERE " SAME_SUBJECT
                 "    AND expires_at BETWEEN now() AND now() + :margin",
                 json_incref(values));
    struct request_id decided = database_id(
        database, "SELECT request_id FROM request_status WHERE status = 'active' AND " SAME_SUBJECT, values);
    if (decided.text[0])
        queue_for_sidecar(database, instance, decided.text);
    return decided.text[0] != '\0';
}

void request_table_add(struct database *database, const char *instance, const struct grant_entry *request,
                       json_int_t grant_ttl, const char *resembles)
{
    json_t *values = with_request(instance, request);

    json_object_update_new(values, json_pack("{sI ss?}", "ttl", grant_ttl, "resembles", resembles));
    database_run(database, "DELETE FROM requests WHERE decision IS NULL AND " SAME_SUBJECT,
                 json_incref(values));
    database_run(database,
                 "INSERT INTO requests (request_id, instance, host, port, method, path, resembles, attempts,"
                 "    waiting, temporary_grant_ttl, created_at) VALUES (:id, :instance, :host, :port,"
                 "    :method, :path, :resembles, :attempts, :waiting, :ttl, now())",
                 values);
}

bool request_table_retire_others(struct database *database, const char *instance, const json_t *ids,
                                 bool withdraws)
{
    char *listed = json_dumps(ids, JSON_COMPACT);
    json_t *values =
        json_pack("{ss ss si}", "instance", instance, "listed", listed, "most", GRANT_TABLE_UNDECIDED_MAX);
    bool has_changed = database_run(
        database,
        "UPDATE requests SET waiting = 0 WHERE instance = :instance AND revision IS NULL AND waiting > 0"
        "    AND request_id NOT IN (SELECT value FROM json_each(:listed))",
        json_incref(values));

    if (withdraws)
        has_changed |= database_run(database,
                                    "DELETE FROM requests WHERE instance = :instance AND revision IS NULL"
                                    "    AND request_id NOT IN (SELECT value FROM json_each(:listed))",
                                    json_incref(values));
    database_run(database,
                 "DELETE FROM requests WHERE rowid IN (SELECT rowid FROM requests"
                 "    WHERE instance = :instance AND revision IS NULL"
                 "    ORDER BY request_id IN (SELECT value FROM json_each(:listed)) DESC, rowid DESC"
                 "    LIMIT -1 OFFSET :most)",
                 values);
    free(listed);
    return has_changed;
}

/* The lists take a decided_at above 0 to mean that there is a decision. */
void request_table_shift_times(struct database *database, json_int_t ms)
{
    database_run(database,
                 "UPDATE requests SET created_at = created_at + :ms, decided_at = max(1, decided_at + :ms),"
                 "    expires_at = expires_at + :ms, revoked_at = revoked_at + :ms",
                 json_pack("{sI}", "ms", ms));
}

/* A local sandbox has ended with the boot, and a grant that is shorter than the uptime has run out. */
void request_table_end_temporary(struct database *database, json_int_t last_known, json_int_t uptime)
{
    json_t *revoked = database_rows(
        database,
        "UPDATE requests SET revoked_at = now(), revoked_by = 'nobody (the gateway''s machine restarted)'"
        "    WHERE expires_at > :last_known AND 1000 * temporary_grant_ttl > :uptime AND revoked_at IS NULL"
        "    AND instance IN (SELECT instance FROM sandboxes WHERE token_digest IS NOT NULL AND NOT is_local)"
        "    RETURNING request_id, instance",
        json_pack("{sI sI}", "last_known", last_known, "uptime", uptime));

    queue_each_for_sidecar(database, revoked);
    json_decref(revoked);
    database_run(database, "UPDATE requests SET expires_at = now() WHERE expires_at > now()", NULL);
}

/*
 * While its sandbox runs, an expired grant stays, as only its revocation closes the connections that have
 * outlived it. A revocation stays until its sidecar has called again, and so has fetched it.
 */
bool request_table_prune(struct database *database, json_int_t age_ms)
{
    return database_run(database,
                        "DELETE FROM requests WHERE rowid IN (SELECT requests.rowid FROM requests"
                        "    JOIN sandboxes USING (instance) WHERE coalesce(revoked_at, decided_at) < :old"
                        "    AND (token_digest IS NULL OR seen_at > revoked_at + :day))",
                        json_pack("{sI sI}", "old", database->now - age_ms, "day", DAY_MS));
}
