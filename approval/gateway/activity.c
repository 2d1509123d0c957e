#include "approval/gateway/activity.h"

#include "approval/client/messages.h"
#include "approval/gateway/api.h"
#include "audit/filter.h"
#include "audit/log_reader.h"
#include "audit/record.h"
#include "audit/tally.h"
#include "base/clock.h"

#include <stdatomic.h>
#include <string.h>

#define BUCKETS 48
#define TOP_HOSTS 10
#define RECENT_RECORDS 50

struct counts {
    json_int_t allowed; /* without the next */
    json_int_t would_deny;
    json_int_t denied;
};

struct survey {
    uv_work_t work;
    struct gateway *gateway;
    char query[API_REQUEST_TARGET_MAX];
    atomic_bool is_cancelled;
    bool is_done;

    /* The other thread's, until it is done. */
    struct log_reader reader;
    struct filter filter;
    int64_t since_ms;
    int64_t bucket_ms;
    struct counts buckets[BUCKETS];
    struct tally hosts;
    json_int_t lost;
    json_int_t pruned;
    size_t seen;
    char recent[RECENT_RECORDS][AUDIT_LINE_MAX];
    json_t *result;
};

static void note(struct survey *survey, const struct audit_entry *entry)
{
    if (filter_matches_list(&survey->filter, FILTER_SANDBOX, entry)) {
        survey->lost += (json_int_t)(entry_number(entry, FIELD_LOST) & UINT32_MAX);
        survey->pruned += entry_has(entry, FIELD_EVENT, "pruned");
    }
    bool is_egress = entry_has(entry, FIELD_EVENT, "egress");
    if (!(is_egress || entry_is_cut(entry)) || !filter_matches(&survey->filter, entry))
        return;
    struct slice kept = slice_first(entry->json, AUDIT_LINE_MAX - 1);
    *(char *)mempcpy(survey->recent[survey->seen++ % RECENT_RECORDS], kept.data, kept.length) = '\0';

    struct timestamp time = timestamp_of(entry->fields[FIELD_TIME]);
    int64_t index = (timestamp_to_ms(&time) - survey->since_ms) / survey->bucket_ms;
    if (index < 0 || index >= BUCKETS)
        return;
    struct counts *bucket = &survey->buckets[index];
    ++*(!entry_decides(entry, "allow") ? &bucket->denied
        : entry_is_denied(entry)       ? &bucket->would_deny
                                       : &bucket->allowed);
    if (entry_is_denied(entry) && entry->fields[FIELD_HOST].length > 0)
        tally_add(&survey->hosts, entry->fields[FIELD_HOST], entry);
}

static const char *reason_of(const struct tally_row *row)
{
    if (!row->remark)
        return "would_deny";
    return row->has_other_reasons || row->would_deny > 0 ? "several" : row->remark;
}

static json_t *describe(const struct survey *survey)
{
    const struct reading *reading = &survey->reader.reading;
    const struct tally_row **rows = tally_sorted(&survey->hosts, tally_by_denials);
    uint64_t unread = reading->torn + reading->foreign + reading->newer + reading->failures;
    json_t *buckets = json_array();
    json_t *hosts = json_array();
    json_t *recent = json_array();

    for (const struct counts *bucket = survey->buckets; bucket < survey->buckets + BUCKETS; bucket++)
        json_array_append_new(buckets, json_pack("{sI sI sI}", "allowed", bucket->allowed, "would_deny",
                                                 bucket->would_deny, "denied", bucket->denied));
    for (size_t i = 0; rows[i] && i < TOP_HOSTS; i++)
        json_array_append_new(hosts,
                              json_pack("{ss sI ss}", "host", rows[i]->key, "count",
                                        (json_int_t)tally_denials(rows[i]), "reason", reason_of(rows[i])));
    for (size_t i = 1; i <= survey->seen && i <= RECENT_RECORDS; i++)
        json_array_append_new(recent,
                              json_loads(survey->recent[(survey->seen - i) % RECENT_RECORDS], 0, NULL));
    free(rows);
    return json_pack("{ss ss sI so so so sI sI sI}", "since", survey->reader.since.text, "until",
                     survey->reader.until.text, "bucket_ms", (json_int_t)survey->bucket_ms, "buckets",
                     buckets, "top_denied", hosts, "recent", recent, "lost", survey->lost, "pruned",
                     survey->pruned, "unread", (json_int_t)unread);
}

static bool goes_on(struct log_reader *reader, bool may_wait)
{
    (void)may_wait;
    return !CONTAINER_OF(reader, struct survey, reader)->is_cancelled;
}

static void read_logs(uv_work_t *work)
{
    struct survey *survey = CONTAINER_OF(work, struct survey, work);

    for (const struct audit_entry *entry; (entry = log_reader_next(&survey->reader));)
        note(survey, entry);
    survey->result = describe(survey);
    log_reader_close(&survey->reader);
    tally_free(&survey->hosts);
}

/* Those that asked this get the answer in the first round, and the next in line starts in the second. */
static void on_read(uv_work_t *work, int status)
{
    struct survey *survey = CONTAINER_OF(work, struct survey, work);
    struct gateway *gateway = survey->gateway;

    (void)status;
    survey->is_done = true;
    api_serve_again(gateway, activity_ask);
    gateway->survey = NULL;
    json_decref(survey->result);
    free(survey);
    api_serve_again(gateway, activity_ask);
}

static struct reply read_query(const struct api_request *errand, struct survey *survey)
{
    int64_t now = (int64_t)clock_ms(CLOCK_REALTIME);
    struct timestamp *ends[] = {&survey->reader.since, &survey->reader.until};
    const char *const end_names[] = {"since", "until"};
    char text[API_REQUEST_TARGET_MAX];

    survey->filter.wants_denied = slice_equals(api_request_parameter(errand, "denied"), "true");
    for (enum filter_list list = 0; list < FILTER_LIST_COUNT; list++) {
        bool is_decoded =
            slice_percent_decode(api_request_parameter(errand, filter_list_names[list]), text, sizeof text);
        const char *fault = !is_decoded ? "it is not percent-encoded"
                            : text[0]   ? filter_add(&survey->filter, list, slice_of(text))
                                        : NULL;
        if (fault)
            return api_request_refuse(400, "bad_request", "%s: %s", filter_list_names[list], fault);
    }
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (!slice_percent_decode(api_request_parameter(errand, end_names[i]), text, sizeof text) ||
            !timestamp_parse(slice_of(text[0]  ? text
                                      : i == 0 ? "24h"
                                               : "0s"),
                             now + 1, ends[i]))
            return api_request_refuse(400, "bad_request", "%s: " TIMESTAMP_CURE, end_names[i]);
    }
    survey->since_ms = timestamp_to_ms(ends[0]);
    survey->bucket_ms = (timestamp_to_ms(ends[1]) - survey->since_ms + BUCKETS - 1) / BUCKETS;
    return survey->bucket_ms > 0 ? (struct reply){0}
                                 : api_request_refuse(400, "bad_request", "since must be earlier than until");
}

static struct reply start(struct api_request *errand)
{
    struct gateway *gateway = errand->gateway;
    struct survey *survey = calloc(1, sizeof *survey);
    struct reply refusal = survey ? read_query(errand, survey) : api_request_answer(NULL);

    if (!survey || refusal.status) {
        free(survey);
        return refusal;
    }
    survey->gateway = gateway;
    survey->reader.paths = (struct string_list){unconst(&gateway->plan->log_folder), 1};
    survey->reader.on_pause = goes_on;
    memcpy(survey->query, errand->query, sizeof survey->query);
    gateway->survey = survey;
    INVARIANT(uv_queue_work(&gateway->loop, &survey->work, read_logs, on_read) == 0);
    return refusal;
}

struct reply activity_ask(struct api_request *errand)
{
    const struct survey *survey = errand->gateway->survey;

    if (survey && survey->is_done && strcmp(survey->query, errand->query) == 0)
        return api_request_answer(json_incref(survey->result));
    if (errand->is_overdue)
        return api_request_refuse(503, "overloaded",
                                  "the logs take too long to read: choose a shorter period");
    struct reply reply = survey ? (struct reply){0} : start(errand);
    errand->wait = MESSAGES_WAIT_MAX;
    return reply.status ? reply : (struct reply){200, .has_no_news = true};
}

void activity_cancel(struct gateway *gateway)
{
    if (gateway->survey)
        gateway->survey->is_cancelled = true;
}
