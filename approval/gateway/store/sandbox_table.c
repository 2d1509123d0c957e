#include "approval/gateway/store/sandbox_table.h"

static json_t *with_instance(const char *instance)
{
    return json_pack("{ss}", "instance", instance);
}

bool sandbox_table_enrol(struct database *database, const char *instance, const char *name,
                         const char *token_digest, bool is_local)
{
    json_t *values = json_pack("{ss ss ss sb}", "instance", instance, "name", name, "digest", token_digest,
                               "local", is_local);

    /* Replacing a row would take over that sandbox's grants, or its token. */
    database_run(database,
                 "INSERT OR IGNORE INTO sandboxes (instance, name, token_digest, is_local, seen_at)"
                 "    VALUES (:instance, :name, :digest, :local, now())",
                 json_incref(values));
    return database_number(database,
                           "SELECT 1 FROM sandboxes"
                           "    WHERE instance = :instance AND name = :name AND token_digest = :digest",
                           values) == 1;
}

bool sandbox_table_end(struct database *database, const char *instance)
{
    database_run(database, "DELETE FROM requests WHERE instance = :instance AND decision IS NULL",
                 with_instance(instance));
    database_run(database, "DELETE FROM freezes WHERE instance = :instance", with_instance(instance));
    database_run(database, "DELETE FROM connected WHERE instance = :instance", with_instance(instance));
    return database_run(database, "UPDATE sandboxes SET token_digest = NULL WHERE instance = :instance",
                        with_instance(instance));
}

struct request_id sandbox_table_find(struct database *database, const char *token_digest)
{
    return database_id(database, "SELECT instance FROM sandboxes WHERE token_digest = :digest",
                       json_pack("{ss}", "digest", token_digest));
}

json_t *sandbox_table_list(struct database *database)
{
    json_t *sandboxes = database_rows(database,
                                      "SELECT instance, name, is_local AS local,"
                                      "    instance IN (SELECT instance FROM connected) AS connected,"
                                      "    (SELECT count(*) FROM requests WHERE instance = sandboxes.instance"
                                      "        AND requests.revision IS NULL) AS undecided"
                                      "    FROM sandboxes WHERE token_digest > '' ORDER BY name",
                                      NULL);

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
                         "SELECT instance, seen_at < :silent AS is_silent FROM sandboxes"
                         "    WHERE token_digest > '' AND (is_local OR seen_at < :silent)"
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
