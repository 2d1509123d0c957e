#include "approval/client/summary.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/traffic_table.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* These readers copy what is known, and give NULL if that is malformed. So a later sidecar may say more. */

static bool is_short_text(const json_t *value)
{
    return json_is_string(value) && json_string_length(value) <= SUMMARY_TEXT_MAX;
}

static json_t *read_text(json_t *value)
{
    return !value || json_is_null(value) ? json_null() : is_short_text(value) ? json_incref(value) : NULL;
}

static json_t *read_lines(json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!is_short_text(json_array_get(list, i)))
            return NULL;
    }
    if (!list)
        return json_array();
    return json_is_array(list) && json_array_size(list) <= SUMMARY_LINES_MAX ? json_incref(list) : NULL;
}

static json_t *read_count(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) < (1LL << 53)
               ? json_incref(value)
               : NULL;
}

static json_t *read_facts(const json_t *facts)
{
    static const char *const texts[] = {"machine", "launched_by", "image", "base_digest", "stops"};
    json_t *copy = json_pack("{so so}", "labels", read_lines(json_object_get(facts, "labels")), "policy",
                             read_lines(json_object_get(facts, "policy")));

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (json_object_set_new(copy, texts[i], read_text(json_object_get(facts, texts[i]))) != 0) {
            json_decref(copy);
            return NULL;
        }
    }
    return copy;
}

static json_t *read_traffic(const json_t *traffic)
{
    const json_t *given = json_object_get(traffic, "open");
    json_t *open = json_array_size(given) <= SUMMARY_OPEN_MAX ? json_array() : NULL;

    for (size_t i = 0; open && i < json_array_size(given); i++) {
        const json_t *group = json_array_get(given, i);

        open = json_append_or_fail(
            open, json_pack("{so so so so}", "host", read_text(json_object_get(group, "host")), "port",
                            read_count(group, "port"), "connections", read_count(group, "connections"),
                            "request_id", read_text(json_object_get(group, "request_id"))));
    }
    return json_pack("{so so so so}", "connections", read_count(traffic, "connections"), "bytes_up",
                     read_count(traffic, "bytes_up"), "bytes_down", read_count(traffic, "bytes_down"), "open",
                     open);
}

/* As when the gateway's own user has named it with --gateway. */
static bool has_its_log(const struct gateway *gateway, const json_t *sandbox)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s-%s.jsonl", gateway->options->logs.store, json_text(sandbox, "name"),
             json_text(sandbox, "instance"));
    return access(path, F_OK) == 0;
}

static struct reply store_records(struct api_request *call, const json_t *records)
{
    struct gateway *gateway = call->gateway;
    json_t *sandbox = sandbox_table_get(gateway->database, call->instance.text);
    struct reply reply = api_request_answer(json_object());

    if (records && sandbox &&
        traffic_table_take_batch(gateway->database, call->instance.text, json_text(call->body, "batch_id")) &&
        !has_its_log(gateway, sandbox) &&
        !summary_log_append(&gateway->summaries, sandbox, records, gateway->database->now)) {
        json_decref(reply.body);
        reply = api_request_refuse(503, "storage", "it cannot keep the records: %s", strerror(errno));
        traffic_table_take_batch(gateway->database, call->instance.text, "");
    }
    json_decref(sandbox);
    return reply;
}

/* Traffic is no change for /v1/changes: with many sandboxes, every page would load without end. */
struct reply summaries_put(struct api_request *call)
{
    struct database *database = call->gateway->database;
    const char *instance = call->instance.text;
    const json_t *given[] = {json_object_get(call->body, "facts"), json_object_get(call->body, "traffic")};
    const json_t *records = json_object_get(call->body, "records");
    json_t *facts = given[0] ? read_facts(given[0]) : NULL;
    json_t *traffic = given[1] ? read_traffic(given[1]) : NULL;
    struct reply reply;

    if ((given[0] && !facts) || (given[1] && !traffic) ||
        (records &&
         !(summary_log_accepts(records) &&
           request_id_parse(slice_of(json_text(call->body, "batch_id")), &(struct request_id){0})))) {
        reply = api_request_invalid(
            "its facts, traffic or records are malformed or too long, or the records have no batch_id");
    } else if (!traffic_table_admit(database, instance)) {
        reply = api_request_refuse(429, "too_many_calls", "send a summary only every few seconds");
    } else {
        if (facts)
            sandbox_table_set_facts(database, instance, facts);
        if (traffic)
            call->gateway->has_changed |= traffic_table_replace(database, instance, traffic);
        reply = store_records(call, records);
    }
    json_decref(facts);
    json_decref(traffic);
    return reply;
}
