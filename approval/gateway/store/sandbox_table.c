#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/traffic_table.h"

/* A pod's owner is its namespace. No user's name has a colon. */
#define POD_OWNER "'namespace:'"
#define IS_POD "instr(owner, " POD_OWNER ") = 1"

static json_t *with_instance(const char *instance)
{
    return json_pack("{ss}", "instance", instance);
}

bool sandbox_table_enrol(struct database *database, const char *instance, const char *name,
                         const char *token_digest, bool is_local, const char *owner)
{
    json_t *values = json_pack("{ss ss ss sb ss}", "instance", instance, "name", name, "digest", token_digest,
                               "local", is_local, "owner", owner);

    /* Replacing a row would take over that sandbox's grants, or its token. */
    database_run(database,
                 "INSERT OR IGNORE INTO sandboxes (instance, name, token_digest, is_local, seen_at, owner, "
                 "enrolled_at)"
                 "    VALUES (:instance, :name, :digest, :local, now(), :owner, now())",
                 json_incref(values));
    return database_number(database,
                           "SELECT 1 FROM sandboxes"
                           "    WHERE instance = :instance AND name = :name AND token_digest = :digest AND "
                           "owner = :owner",
                           values) == 1;
}

bool sandbox_table_enrol_pod(struct database *database, const char *instance, const char *name,
                             const char *token_digest, const char *namespace)
{
    json_t *values = json_pack("{ss ss ss ss}", "instance", instance, "name", name, "digest", token_digest,
                               "namespace", namespace);

    database_run(database,
                 "INSERT OR IGNORE INTO sandboxes (instance, name, is_local, seen_at, owner, enrolled_at)"
                 "    VALUES (:instance, :name, 0, now(), " POD_OWNER " || :namespace, now())",
                 json_incref(values));
    return database_run(database,
                        "UPDATE OR IGNORE sandboxes SET token_digest = :digest, seen_at = now()"
                        "    WHERE instance = :instance AND owner = " POD_OWNER " || :namespace",
                        values);
}

json_t *sandbox_table_get(struct database *database, const char *instance)
{
    return database_row(
        database,
        "SELECT instance, name, owner, json_extract(facts, '$.machine') AS machine, is_local, stopped_by,"
        "    token_digest IS NOT NULL AS is_running FROM sandboxes WHERE instance = :instance",
        with_instance(instance));
}

void sandbox_table_set_facts(struct database *database, const char *instance, const json_t *facts)
{
    char *text = json_dumps(facts, JSON_COMPACT);

    database_run(database,
                 "UPDATE sandboxes SET facts = :facts WHERE instance = :instance AND facts IS NOT :facts",
                 json_pack("{ss ss?}", "instance", instance, "facts", text));
    free(text);
}

void sandbox_table_stop(struct database *database, const char *instance, const char *by)
{
    database_run(database,
                 "UPDATE sandboxes SET stopped_by = :by, revision = revision + 1"
                 "    WHERE instance = :instance AND stopped_by IS NULL",
                 json_pack("{ss ss}", "instance", instance, "by", by));
}

json_t *sandbox_table_list_owned(struct database *database, const char *owner)
{
    return database_rows(database, "SELECT instance FROM sandboxes WHERE owner = :owner",
                         json_pack("{ss}", "owner", owner));
}

json_t *sandbox_table_count(struct database *database)
{
    return database_row(
        database,
        "SELECT (SELECT count(*) FROM sandboxes WHERE token_digest > '') AS sandboxes,"
        "    (SELECT count(*) FROM connected) AS connected, (SELECT count(*) FROM freezes) AS frozen,"
        "    (SELECT count(*) FROM requests WHERE revision IS NULL) AS undecided",
        NULL);
}

bool sandbox_table_end(struct database *database, const char *instance)
{
    database_run(database, "DELETE FROM requests WHERE instance = :instance AND decision IS NULL",
                 with_instance(instance));
    database_run(database, "DELETE FROM freezes WHERE instance = :instance", with_instance(instance));
    traffic_table_forget(database, instance);
    database_run(database, "DELETE FROM connected WHERE instance = :instance", with_instance(instance));
    return database_run(database, "UPDATE sandboxes SET token_digest = NULL WHERE instance = :instance",
                        with_instance(instance));
}

struct request_id sandbox_table_find(struct database *database, const char *token_digest)
{
    return database_id(database, "SELECT instance FROM sandboxes WHERE token_digest = :digest",
                       json_pack("{ss}", "digest", token_digest));
}

/* clang-format off */
#define SELECT_SANDBOXES(more) \
    "SELECT instance, name, is_local AS local, owner, stopped_by, " SQL_TIME("enrolled_at") "," more \
    "    instance IN (SELECT instance FROM connected) AS connected," \
    "    (SELECT count(*) FROM requests WHERE instance = sandboxes.instance" \
    "        AND requests.revision IS NULL) AS undecided" \
    "    FROM sandboxes WHERE rowid IN (SELECT rowid FROM sandboxes WHERE token_digest > '' AND " SQL_IS_OWNERS \
    "        AND (:search = '' OR instr(lower(name || ' ' || owner || ' ' || coalesce(json_extract(facts," \
    "            '$.machine', '$.image', '$.labels'), '')), lower(:search)))" \
    "        ORDER BY name, rowid LIMIT :limit OFFSET :offset) ORDER BY name, rowid"
/* clang-format on */

json_t *sandbox_table_list(struct database *database, const struct listing *listing, bool has_details)
{
    json_t *sandboxes = database_rows(
        database,
        has_details
            ? SELECT_SANDBOXES(
                  "facts, (SELECT traffic FROM traffic WHERE instance = sandboxes.instance) AS traffic,"
                  "    instance IN (SELECT instance FROM freezes) AS frozen,")
            : SELECT_SANDBOXES(""),
        json_pack("{ss? ss sI sI}", "owner", listing->owner, "search", listing->search, "limit",
                  (json_int_t)listing->limit, "offset", (json_int_t)listing->offset));

    if (has_details)
        database_with_boolean(database_with_json(database_with_json(sandboxes, "facts"), "traffic"),
                              "frozen");
    return database_with_boolean(database_with_boolean(sandboxes, "local"), "connected");
}

json_int_t sandbox_table_revision(struct database *database, const char *instance)
{
    return database_number(database, "SELECT revision FROM sandboxes WHERE instance = :instance",
                           with_instance(instance));
}

void sandbox_table_raise_revision(struct database *database, const char *instance)
{
    database_run(database, "UPDATE sandboxes SET revision = revision + 1 WHERE instance = :instance",
                 with_instance(instance));
}

bool sandbox_table_connect(struct database *database, const char *instance, json_int_t ms)
{
    json_t *values = json_pack("{ss sI sI}", "instance", instance, "ms", ms, "hour", HOUR_MS);
    bool is_new = database_run(database, "INSERT OR IGNORE INTO connected VALUES (:instance, now() + :ms, 1)",
                               json_incref(values));

    database_run(
        database,
        "UPDATE connected SET until = max(until, now() + :ms), has_called = 1 WHERE instance = :instance",
        json_incref(values));
    /* Once an hour, so that a poll does not write to the disk. */
    database_run(
        database,
        "UPDATE sandboxes SET seen_at = now() WHERE instance = :instance AND seen_at < now() - :hour",
        values);
    return is_new;
}

void sandbox_table_disconnect_after(struct database *database, const char *instance, json_int_t ms)
{
    database_run(database, "UPDATE connected SET until = now() + :ms WHERE instance = :instance",
                 json_pack("{ss sI}", "instance", instance, "ms", ms));
}

void sandbox_table_connect_all(struct database *database, json_int_t ms)
{
    database_run(
        database,
        "INSERT INTO connected SELECT instance, now() + :ms, 0 FROM sandboxes WHERE token_digest IS NOT NULL",
        json_pack("{sI}", "ms", ms));
}

bool sandbox_table_disconnect_expired(struct database *database)
{
    return database_run(database, "DELETE FROM connected WHERE until < now()", NULL);
}

json_t *sandbox_table_list_absent(struct database *database, json_int_t silent_ms)
{
    return database_rows(database,
                         "SELECT instance, seen_at < :silent AS is_silent, " IS_POD
                         " AS is_pod FROM sandboxes"
                         "    WHERE token_digest > '' AND (is_local OR " IS_POD " OR seen_at < :silent)"
                         "    AND instance NOT IN (SELECT instance FROM connected)",
                         json_pack("{sI}", "silent", database->now - silent_ms));
}

void sandbox_table_shift_times(struct database *database, json_int_t ms)
{
    database_run(database, "UPDATE sandboxes SET seen_at = min(now(), seen_at + :ms)",
                 json_pack("{sI}", "ms", ms));
}

void sandbox_table_prune(struct database *database, json_int_t age_ms)
{
    database_run(database,
                 "DELETE FROM sandboxes WHERE token_digest IS NULL AND seen_at < :old"
                 "    AND instance NOT IN (SELECT instance FROM requests)",
                 json_pack("{sI}", "old", database->now - age_ms));
}
