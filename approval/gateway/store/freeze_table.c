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
            "INSERT OR IGNORE INTO freezes VALUES (:instance, :id, :violations, :trail, NULL, NULL)",
            json_incref(values));
    json_decref(values);
    free(trail);
    return has_changed;
}

json_t *freeze_table_list(struct database *database)
{
    json_t *freezes = database_rows(
        database,
        "SELECT freeze_id, name AS sandbox, instance, violations, trail, verdict FROM freezes"
        "    JOIN sandboxes USING (instance) JOIN connected USING (instance) ORDER BY freezes.rowid",
        NULL);

    for (size_t i = 0; i < json_array_size(freezes); i++) {
        json_t *freeze = json_array_get(freezes, i);
        json_object_set_new(freeze, "trail", json_loads(json_text(freeze, "trail"), 0, NULL));
    }
    return freezes;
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
