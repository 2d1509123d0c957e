#include "approval/gateway/store/freeze_table.h"

#include "approval/gateway/store/sandbox_table.h"

bool freeze_table_replace(struct database *database, const char *instance, const json_t *frozen)
{
    char *trail = json_dumps(json_object_get(frozen, "trail"), JSON_COMPACT);
    json_t *values = json_pack("{ss ss sI ss?}", "instance", instance, "id", json_text(frozen, "freeze_id"),
                               "violations", json_number_at(frozen, "violations"), "trail", trail);
    bool has_changed = database_run(
        database, "DELETE FROM freezes WHERE instance = :instance AND freeze_id != :id", json_incref(values));

    if (frozen)
        has_changed |= database_run(
            database,
            "INSERT OR IGNORE INTO freezes SELECT :instance, :id, :violations, :trail, NULL, NULL"
            "    WHERE NOT EXISTS (SELECT 1 FROM freezes WHERE freeze_id = :id)",
            json_incref(values));
    json_decref(values);
    free(trail);
    return has_changed;
}

json_t *freeze_table_list(struct database *database, const char *owner)
{
    json_t *freezes = database_rows(
        database,
        "SELECT freeze_id, name AS sandbox, instance, owner, violations, trail, verdict FROM freezes"
        "    CROSS JOIN sandboxes USING (instance) CROSS JOIN connected USING (instance)"
        "    WHERE " SQL_IS_OWNERS " ORDER BY freezes.rowid",
        json_pack("{ss?}", "owner", owner));

    return database_with_json(freezes, "trail");
}

struct request_id freeze_table_instance(struct database *database, const char *id)
{
    return database_id(database, "SELECT instance FROM freezes WHERE freeze_id = :id",
                       json_pack("{ss}", "id", id));
}

struct request_id freeze_table_decide(struct database *database, const char *id, const char *verdict,
                                      const char *by)
{
    struct request_id instance = database_id(
        database,
        "UPDATE freezes SET verdict = :verdict, decided_by = :by WHERE freeze_id = :id AND verdict IS NULL"
        "    RETURNING instance",
        json_pack("{ss ss ss}", "id", id, "verdict", verdict, "by", by));

    if (instance.text[0])
        sandbox_table_raise_revision(database, instance.text);
    return instance;
}

json_t *freeze_table_find(struct database *database, const char *id)
{
    return database_row(database, "SELECT freeze_id, verdict, decided_by FROM freezes WHERE freeze_id = :id",
                        json_pack("{ss}", "id", id));
}

json_t *freeze_table_verdict(struct database *database, const char *instance)
{
    return database_row(database,
                        "SELECT freeze_id, verdict, decided_by FROM freezes"
                        "    WHERE instance = :instance AND verdict IS NOT NULL",
                        json_pack("{ss}", "instance", instance));
}
