#include "approval/client/messages.h"

#include "base/json.h"
#include "policy/policy.h"

#include <stdio.h>

json_t *messages_add_line(json_t *object, const struct request_line *line)
{
    if (!line->method[0] ||
        json_object_update_new(object, json_pack("{ss ss}", "method", line->method, "path", line->path)) == 0)
        return object;
    json_decref(object); /* without its line it would stand for the whole host */
    return NULL;
}

json_t *messages_undecided(const struct grant_table *grants)
{
    json_t *list = json_array();

    for (size_t i = 0; i < grants->count; i++) {
        const struct grant_entry *entry = &grants->entries[i];
        if (entry->decision == DECISION_NONE)
            json_array_append_new(
                list, messages_add_line(json_pack("{ss ss si sI sI}", "request_id", entry->id.text, "host",
                                                  entry->host.text, "port", entry->port, "attempts",
                                                  (json_int_t)entry->attempts, "waiting",
                                                  (json_int_t)entry->waiting),
                                        &entry->line));
    }
    return list;
}

json_t *messages_allow_rules(const struct policy *policy)
{
    return ruleset_to_json(&policy->allow, MESSAGES_RULES_MAX);
}

static bool read_count(const json_t *object, const char *key, uint32_t *count)
{
    const json_t *value = json_object_get(object, key);
    json_int_t number = json_integer_value(value);

    *count = (uint32_t)number;
    return json_is_integer(value) && number >= 0 && number <= UINT32_MAX;
}

static bool read_id_and_target(const json_t *object, struct request_id *id, struct hostname *host,
                               uint16_t *port)
{
    uint32_t number;

    if (!read_count(object, "port", &number) || number == 0 || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return request_id_parse(slice_of(json_text(object, "request_id")), id) &&
           hostname_parse(slice_of(json_text(object, "host")), host) == HOSTNAME_VALID;
}

bool messages_read_line(const json_t *object, struct request_line *line)
{
    struct slice method = slice_of(json_text(object, "method"));
    struct slice path = slice_of(json_text(object, "path"));

    return (method.length == 0 && path.length == 0) || request_line_make(method, path, line);
}

bool messages_read_request(json_t *object, struct grant_entry *request)
{
    *request = (struct grant_entry){.decision = DECISION_NONE};
    return read_id_and_target(object, &request->id, &request->host, &request->port) &&
           messages_read_line(object, &request->line) && read_count(object, "attempts", &request->attempts) &&
           read_count(object, "waiting", &request->waiting);
}

bool messages_read_decision(json_t *object, struct decision *decision)
{
    struct slice by = slice_of(json_text(object, "decided_by"));
    size_t length = by.length < sizeof decision->by ? by.length : sizeof decision->by - 1;

    *decision = (struct decision){.kind = decision_parse_kind(json_text(object, "decision"))};
    while (length < by.length && ((uint8_t)by.data[length] & 0xc0) == 0x80)
        length--; /* not in the middle of a character */
    snprintf(decision->by, sizeof decision->by, "%.*s", (int)length, by.data);
    return read_id_and_target(object, &decision->id, &decision->host, &decision->port) &&
           messages_read_line(object, &decision->line) && decision->kind != DECISION_NONE &&
           (decision->kind != DECISION_ALLOW_TEMPORARY ||
            read_count(object, "seconds_left", &decision->seconds_left));
}

json_t *messages_decision(const struct decision *decision)
{
    json_t *object =
        json_pack("{ss ss si ss sI ss}", "request_id", decision->id.text, "host", decision->host.text, "port",
                  decision->port, "decision", decision_kind_words[decision->kind], "seconds_left",
                  (json_int_t)decision->seconds_left, "decided_by", decision->by);

    return messages_add_line(object, &decision->line);
}

json_t *messages_keep_apart(json_t *body, const json_t *all, const char *key, const char *http_key)
{
    json_t *for_names = json_array();
    json_t *for_http = json_array();

    for (size_t i = 0; i < json_array_size(all); i++)
        json_array_append(json_text(json_array_get(all, i), "method")[0] ? for_http : for_names,
                          json_array_get(all, i));
    json_object_set_new(body, key, for_names);
    json_object_set_new(body, http_key, for_http);
    return body;
}

static bool all_have_lines(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_text(json_array_get(list, i), "method")[0])
            return false;
    }
    return true;
}

json_t *messages_join(const json_t *body, const char *key, const char *http_key)
{
    json_t *for_http = json_object_get(body, http_key);
    json_t *all = json_copy(json_object_get(body, key));

    if (json_is_array(all) && all_have_lines(for_http) &&
        (!for_http || json_array_extend(all, for_http) == 0))
        return all;
    json_decref(all);
    return NULL;
}
