#include "channel/record_filter.h"

/* All that an `approval` record says, as one text. The path is left out, as the policy of that moment decides
 * on it. */
struct approval_key {
    char text[2 * KIB];
};

static struct approval_key key_of_decision(const struct decision *decision)
{
    struct approval_key key = {""};
    struct writer writer = {.data = key.text, .capacity = sizeof key.text - 1};

    writer_format(&writer, "%s %s %s %u %s %u ", decision->id.text, decision->line.method,
                  decision->host.text, decision->port, decision_kind_words[decision->kind],
                  decision->kind == DECISION_ALLOW_TEMPORARY ? decision->seconds_left : 0);
    writer_json_string(&writer, slice_of(decision->by));
    return key;
}

static struct approval_key key_of_record(const json_t *record)
{
    struct approval_key key = {""};
    struct writer writer = {.data = key.text, .capacity = sizeof key.text - 1};
    const json_t *by = json_object_get(record, "decided_by");
    char *quoted = by ? json_dumps(by, JSON_ENCODE_ANY) : NULL;

    writer_format(&writer, "%s %s %s %lld %s %lld %s", json_text(record, "request_id"),
                  json_text(record, "method"), json_text(record, "host"), json_number_at(record, "port"),
                  json_text(record, "decision"), json_number_at(record, "seconds_left"),
                  quoted ? quoted : "\"\"");
    free(quoted);
    return writer.failed ? (struct approval_key){""} : key;
}

static void add_to_count(json_t *counts, const char *key, json_int_t step)
{
    json_int_t count = json_number_at(counts, key) + step;

    if (count > 0)
        json_object_set_new(counts, key, json_integer(count));
    else
        json_object_del(counts, key);
}

void record_filter_expect_approval(struct record_filter *filter, const struct decision *decision)
{
    if (!filter->approvals_due)
        filter->approvals_due = json_object();
    add_to_count(filter->approvals_due, key_of_decision(decision).text, 1);
}

/* A reader of the log passes over a torn record's start, and so could take an inner object for a record. */
static bool is_flat(json_t *record)
{
    const char *key;
    json_t *value;

    json_object_foreach (record, key, value) {
        if (json_is_object(value) || json_is_array(value))
            return false;
    }
    return true;
}

static bool is_event(const json_t *record, const char *event)
{
    return strcmp(json_text(record, "event"), event) == 0;
}

bool record_filter_permits(const struct record_filter *filter, json_t *record)
{
    static const char *const its_own[] = {"egress", "ingress", "request", "close",           "probe",
                                          "gap",    "stop",    "link",    "loopback_refused"};

    if (!is_flat(record) || strcmp(json_text(record, "sandbox"), filter->identity.sandbox) != 0 ||
        strcmp(json_text(record, "instance"), filter->identity.instance.text) != 0)
        return false;
    if (!filter->has_started)
        return is_event(record, "start");
    for (size_t i = 0; i < COUNT_OF(its_own); i++) {
        if (is_event(record, its_own[i]))
            return true;
    }
    if (is_event(record, "approval"))
        return json_number_at(filter->approvals_due, key_of_record(record).text) > 0;
    return (is_event(record, "publish") && filter->publishes_due > 0) ||
           (is_event(record, "reload") && filter->reloads_due > 0) ||
           (is_event(record, "approvals_void") && filter->voids_due > 0);
}

void record_filter_count(struct record_filter *filter, const json_t *record)
{
    if (is_event(record, "start"))
        filter->has_started = true;
    else if (is_event(record, "stop"))
        filter->has_stopped = true;
    else if (is_event(record, "publish"))
        filter->publishes_due--;
    else if (is_event(record, "reload"))
        filter->reloads_due--;
    else if (is_event(record, "approvals_void"))
        filter->voids_due--;
    else if (is_event(record, "approval"))
        add_to_count(filter->approvals_due, key_of_record(record).text, -1);
}

void record_filter_free(struct record_filter *filter)
{
    json_decref(filter->approvals_due);
    filter->approvals_due = NULL;
}
