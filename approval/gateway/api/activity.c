#include "approval/client/messages.h"
#include "approval/gateway/api/handlers.h"
#include "audit/filter.h"
#include "audit/log_reader.h"
#include "audit/record.h"
#include "audit/tally.h"
#include "base/clock.h"

#include <stdatomic.h>

#define BUCKETS 48
#define TOP_HOSTS 10
#define RECENT_RECORDS 50

struct counts {
    json_int_t allowed; /* not counting would_deny */
    json_int_t would_deny;
    json_int_t denied;
};

struct activity_job {
    uv_work_t work;
    struct api_request call; /* a copy of the one that started it, whose client may have gone */
    atomic_bool is_cancelled;
    bool is_done;

    /* Only the other thread uses these, until it is done. */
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

static void count_entry(struct activity_job *job, const struct audit_entry *entry)
{
    if (filter_matches_list(&job->filter, FILTER_SANDBOX, entry)) {
        job->lost += (json_int_t)(entry_number(entry, FIELD_LOST) & UINT32_MAX);
        if (entry_has(entry, FIELD_EVENT, "pruned"))
            job->pruned++;
    }
    bool is_egress = entry_has(entry, FIELD_EVENT, "egress");
    bool is_request = entry_has(entry, FIELD_EVENT, "request");
    if (!(is_egress || is_request || entry_is_cut(entry)) || !filter_matches(&job->filter, entry))
        return;
    struct slice kept = slice_first(entry->json, AUDIT_LINE_MAX - 1);
    *(char *)mempcpy(job->recent[job->seen++ % RECENT_RECORDS], kept.data, kept.length) = '\0';

    struct timestamp time = timestamp_of(entry->fields[FIELD_TIME]);
    int64_t index = (timestamp_to_ms(&time) - job->since_ms) / job->bucket_ms;
    if (index < 0 || index >= BUCKETS)
        return;
    struct counts *bucket = &job->buckets[index];
    if (!entry_decides(entry, "allow") || entry_is_cut(entry))
        bucket->denied++;
    else if (entry_is_denied(entry))
        bucket->would_deny++;
    else if (is_egress)
        bucket->allowed++; /* an allowed request is a part of its connection */
    if (entry_is_denied(entry) && entry->fields[FIELD_HOST].length > 0)
        tally_add(&job->hosts, entry->fields[FIELD_HOST], entry);
}

static const char *reason_of(const struct tally_row *row)
{
    if (!row->remark)
        return "would_deny";
    return row->has_other_reasons || row->would_deny + row->requests_would_deny > 0 ? "several" : row->remark;
}

static json_t *summary_json(const struct activity_job *job)
{
    const struct reading *reading = &job->reader.reading;
    const struct tally_row **rows = tally_sorted(&job->hosts, tally_by_denials);
    uint64_t unread = reading->torn + reading->foreign + reading->newer + reading->failures;
    json_t *buckets = json_array();
    json_t *hosts = json_array();
    json_t *recent = json_array();

    for (const struct counts *bucket = job->buckets; bucket < job->buckets + BUCKETS; bucket++)
        json_array_append_new(buckets, json_pack("{sI sI sI}", "allowed", bucket->allowed, "would_deny",
                                                 bucket->would_deny, "denied", bucket->denied));
    for (size_t i = 0; rows[i] && i < TOP_HOSTS; i++)
        json_array_append_new(hosts,
                              json_pack("{ss sI ss}", "host", rows[i]->key, "count",
                                        (json_int_t)tally_denials(rows[i]), "reason", reason_of(rows[i])));
    for (size_t i = 1; i <= job->seen && i <= RECENT_RECORDS; i++)
        json_array_append_new(recent, json_loads(job->recent[(job->seen - i) % RECENT_RECORDS], 0, NULL));
    free(rows);
    return json_pack("{ss ss sI so so so sI sI sI}", "since", job->reader.since.text, "until",
                     job->reader.until.text, "bucket_ms", (json_int_t)job->bucket_ms, "buckets", buckets,
                     "top_denied", hosts, "recent", recent, "lost", job->lost, "pruned", job->pruned,
                     "unread", (json_int_t)unread);
}

static bool on_pause(struct log_reader *reader, bool may_wait)
{
    (void)may_wait;
    return !CONTAINER_OF(reader, struct activity_job, reader)->is_cancelled;
}

static void read_logs(uv_work_t *work)
{
    struct activity_job *job = CONTAINER_OF(work, struct activity_job, work);

    for (const struct audit_entry *entry; (entry = log_reader_next(&job->reader));)
        count_entry(job, entry);
    job->result = summary_json(job);
    log_reader_close(&job->reader);
    tally_free(&job->hosts);
}

/* The first retry answers the calls with this query. The second starts the next query that waits. */
static void on_read(uv_work_t *work, int status)
{
    struct activity_job *job = CONTAINER_OF(work, struct activity_job, work);
    const struct api_request *call = &job->call;

    (void)status;
    job->is_done = true;
    call->retry(call->gateway, call->route);
    call->gateway->activity_job = NULL;
    call->retry(call->gateway, call->route);
    json_decref(job->result);
    free(job);
}

static bool read_filter(const struct api_request *call, enum filter_list list, struct filter *filter,
                        struct error *error)
{
    char text[API_REQUEST_TARGET_MAX];

    if (!slice_percent_decode(api_request_parameter(call, filter_list_names[list]), text, sizeof text))
        return error_add(error, "it is not percent-encoded");
    return !text[0] || filter_add(filter, list, slice_of(text), error);
}

static bool read_time(struct slice parameter, const char *fallback, int64_t now, struct timestamp *time)
{
    char text[API_REQUEST_TARGET_MAX];

    return slice_percent_decode(parameter, text, sizeof text) &&
           timestamp_parse(slice_of(text[0] ? text : fallback), now, time);
}

/* A reply of status 0 means that the query is valid. */
static struct reply read_query(const struct api_request *call, struct activity_job *job)
{
    int64_t now = (int64_t)clock_ms(CLOCK_REALTIME) + 1; /* `until` is exclusive */
    struct error error = {0};

    job->filter.wants_denied = slice_equals(api_request_parameter(call, "denied"), "true");
    for (enum filter_list list = 0; list < FILTER_LIST_COUNT; list++) {
        if (!read_filter(call, list, &job->filter, &error)) {
            struct error_text cause = error_cause(&error);
            error_clear(&error);
            return api_request_refuse(400, "bad_request", "%s: %s", filter_list_names[list], cause.text);
        }
    }
    if (!read_time(api_request_parameter(call, "since"), "24h", now, &job->reader.since))
        return api_request_invalid("since: " TIMESTAMP_HINT);
    if (!read_time(api_request_parameter(call, "until"), "0s", now, &job->reader.until))
        return api_request_invalid("until: " TIMESTAMP_HINT);
    job->since_ms = timestamp_to_ms(&job->reader.since);
    job->bucket_ms = (timestamp_to_ms(&job->reader.until) - job->since_ms + BUCKETS - 1) / BUCKETS;
    return job->bucket_ms > 0 ? (struct reply){0} : api_request_invalid("since must be earlier than until");
}

static struct reply start_job(struct api_request *call)
{
    struct gateway *gateway = call->gateway;
    struct activity_job *job = calloc(1, sizeof *job);
    struct reply refusal = job ? read_query(call, job) : api_request_answer(NULL);

    if (!job || refusal.status) {
        free(job);
        return refusal;
    }
    job->call = *call;
    job->call.body = NULL;
    job->reader.paths = (struct string_list){unconst(&gateway->options->log_folder), 1};
    job->reader.on_pause = on_pause;
    gateway->activity_job = job;
    INVARIANT(uv_queue_work(&gateway->loop, &job->work, read_logs, on_read) == 0);
    return refusal;
}

struct reply activity_get(struct api_request *call)
{
    const struct activity_job *job = call->gateway->activity_job;

    if (job && job->is_done && strcmp(job->call.query, call->query) == 0)
        return api_request_answer(json_incref(job->result));
    if (call->has_timed_out)
        return api_request_refuse(503, "overloaded",
                                  "the logs take too long to read: choose a shorter period");
    struct reply reply = job ? (struct reply){0} : start_job(call);
    call->wait = MESSAGES_WAIT_MAX;
    return reply.status ? reply : (struct reply){.status = 200, .can_wait = true};
}

void activity_cancel(struct gateway *gateway)
{
    if (gateway->activity_job)
        gateway->activity_job->is_cancelled = true;
}
