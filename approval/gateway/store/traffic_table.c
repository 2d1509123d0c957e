#include "approval/gateway/store/traffic_table.h"

#define SUMMARY_COST_MS 2000
#define BURST_MS 20000

bool traffic_table_admit(struct database *database, const char *instance)
{
    return database_run(
        database,
        "INSERT INTO traffic VALUES (:instance, NULL, NULL, now() + :cost) ON CONFLICT DO UPDATE"
        "    SET busy_until = max(busy_until, now()) + :cost WHERE busy_until < now() + :burst",
        json_pack("{ss si si}", "instance", instance, "cost", SUMMARY_COST_MS, "burst", BURST_MS));
}

#define GRANTS_OF_TRAFFIC \
    "SELECT :instance, json_extract(value, '$.request_id') AS id, sum(json_extract(value, '$.connections'))" \
    "    FROM json_each(:traffic, '$.open') WHERE id IS NOT NULL GROUP BY id"

bool traffic_table_replace(struct database *database, const char *instance, const json_t *traffic)
{
    char *text = json_dumps(traffic, JSON_COMPACT);
    json_t *values = json_pack("{ss ss?}", "instance", instance, "traffic", text);

    database_run(database, "UPDATE traffic SET traffic = :traffic WHERE instance = :instance",
                 json_incref(values));
    bool has_changed =
        database_run(database,
                     "DELETE FROM grants_in_use WHERE instance = :instance"
                     "    AND (instance, request_id, connections) NOT IN (" GRANTS_OF_TRAFFIC ")",
                     json_incref(values));
    has_changed |= database_run(database, "INSERT OR IGNORE INTO grants_in_use " GRANTS_OF_TRAFFIC, values);
    free(text);
    return has_changed;
}

bool traffic_table_take_batch(struct database *database, const char *instance, const char *batch_id)
{
    return database_run(
        database, "UPDATE traffic SET batch_id = :id WHERE instance = :instance AND batch_id IS NOT :id",
        json_pack("{ss ss}", "instance", instance, "id", batch_id));
}

void traffic_table_forget(struct database *database, const char *instance)
{
    database_run(database, "DELETE FROM traffic WHERE instance = :instance",
                 json_pack("{ss}", "instance", instance));
    database_run(database, "DELETE FROM grants_in_use WHERE instance = :instance",
                 json_pack("{ss}", "instance", instance));
}
