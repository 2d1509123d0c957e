#include "approval/gateway/freezes.h"

#include "approval/client/messages.h"

#include <string.h>

#define TRAIL_TEXT_MAX 1024

const char *freezes_check(const json_t *frozen)
{
    static const char *const keys[] = {"time", "reason", "what"};
    const json_t *trail = json_object_get(frozen, "trail");
    struct request_id id;
    bool is_sound = request_id_parse(slice_of(json_text(frozen, "freeze_id")), &id) &&
                    json_number_at(frozen, "violations") > 0 && json_is_array(trail) &&
                    json_array_size(trail) <= MESSAGES_TRAIL_MAX;

    for (size_t i = 0; is_sound && i < json_array_size(trail) * COUNT_OF(keys); i++) {
        const json_t *violation = json_array_get(trail, i / COUNT_OF(keys));
        size_t length = strlen(json_text(violation, keys[i % COUNT_OF(keys)]));
        is_sound = json_object_size(violation) == COUNT_OF(keys) && length > 0 && length <= TRAIL_TEXT_MAX;
    }
    return !frozen || is_sound ? NULL
                               : "frozen needs freeze_id, violations, and a trail of at most 20, each with "
                                 "just time, reason and what";
}

/* A freeze that is reported again keeps its verdict. */
void freezes_take(struct api_request *errand, const json_t *frozen)
{
    struct database *database = errand->gateway->database;
    char *trail = json_dumps(json_object_get(frozen, "trail"), JSON_COMPACT);
    json_t *values =
        json_pack("{ss ss sI ss?}", "instance", errand->instance, "id", json_text(frozen, "freeze_id"),
                  "violations", json_number_at(frozen, "violations"), "trail", trail);
    int changes =
        database_run(database, "DELETE FROM freezes WHERE instance = :instance AND freeze_id != :id", values);

    if (frozen)
        changes += database_run(
            database,
            "INSERT OR IGNORE INTO freezes VALUES (:instance, :id, :violations, :trail, NULL, NULL)", values);
    errand->gateway->has_changed |= changes > 0;
    json_decref(values);
    free(trail);
}

json_t *freezes_verdict(struct api_request *errand)
{
    json_t *values = json_pack("{ss}", "instance", errand->instance);
    json_t *verdict = database_row(errand->gateway->database,
                                   "SELECT freeze_id, verdict, decided_by FROM freezes WHERE instance = "
                                   ":instance AND verdict IS NOT NULL",
                                   values);

    json_decref(values);
    return verdict;
}

struct reply freezes_list(struct api_request *errand)
{
    json_t *freezes = database_rows(
        errand->gateway->database,
        "SELECT freeze_id, name AS sandbox, instance, violations, trail, verdict FROM freezes"
        "    JOIN sandboxes USING (instance) JOIN connected USING (instance) ORDER BY freezes.rowid",
        NULL);

    for (size_t i = 0; i < json_array_size(freezes); i++) {
        json_t *freeze = json_array_get(freezes, i);
        json_object_set_new(freeze, "trail", json_loads(json_text(freeze, "trail"), 0, NULL));
    }
    return api_request_answer(json_pack("{so}", "freezes", freezes));
}

static struct reply decide(struct gateway *gateway, const json_t *values)
{
    json_t *changed = database_row(
        gateway->database,
        "UPDATE freezes SET verdict = :verdict, decided_by = :by WHERE freeze_id = :id AND verdict IS NULL"
        "    RETURNING instance",
        values);
    if (changed) {
        database_run(gateway->database,
                     "UPDATE sandboxes SET revision = revision + 1 WHERE instance = :instance", changed);
        api_request_notify(gateway, json_text(changed, "instance"));
        json_decref(changed);
    }
    json_t *freeze =
        database_row(gateway->database,
                     "SELECT freeze_id, verdict, decided_by FROM freezes WHERE freeze_id = :id", values);
    if (!freeze)
        return api_request_refuse(404, "not_found", "that sandbox is no longer frozen");
    if (strcmp(json_text(freeze, "verdict"), json_text(values, "verdict")) == 0)
        return api_request_answer(freeze);
    json_decref(freeze);
    return api_request_refuse(409, "conflict", "that freeze already has the other verdict");
}

struct reply freezes_decide(struct api_request *errand)
{
    const char *verdict = json_text(errand->body, "verdict");
    struct request_id id;

    if (strcmp(verdict, "resume") != 0 && strcmp(verdict, "stop") != 0)
        return api_request_refuse(400, "bad_request", "verdict must be resume or stop");
    if (!request_id_parse(slice_of(errand->subject), &id))
        return api_request_refuse(400, "bad_request",
                                  "a freeze's id is 32 hexadecimal digits, in lower case");
    if (!api_request_signature(errand))
        return api_request_refuse_signature();
    json_t *values =
        json_pack("{ss ss ss}", "id", id.text, "verdict", verdict, "by", api_request_signature(errand));
    struct reply reply = decide(errand->gateway, values);

    json_decref(values);
    return reply;
}
