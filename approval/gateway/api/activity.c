#include "approval/gateway/activity/survey.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"
#include "audit/timestamp.h"
#include "base/clock.h"

#define TOP_HOSTS 10
#define RECENT_RECORDS 50
#define PARTIAL_AFTER_MS 100

struct activity_job {
    struct api_job job;
    const struct log_folders *folders;
    struct survey_query query;
    json_t *result;
};

static void run(struct job *job)
{
    struct activity_job *activity = CONTAINER_OF(job, struct activity_job, job.job);

    activity->result = survey_run(&activity->query, activity->folders);
}

static void release(struct api_job *job)
{
    struct activity_job *activity = CONTAINER_OF(job, struct activity_job, job);

    json_decref(activity->query.instances);
    json_decref(activity->result);
    free(activity);
}

static bool read_filter(const struct api_request *call, enum filter_list list, struct filter *filter,
                        struct error *error)
{
    char text[API_REQUEST_TARGET_MAX];

    if (!slice_percent_decode(api_request_parameter(call, filter_list_names[list]), text, sizeof text))
        return error_add(error, "it is not percent-encoded");
    return !text[0] || filter_add(filter, list, slice_of(text), error);
}

static bool read_time(const struct api_request *call, const char *name, const char *fallback, int64_t now,
                      int64_t *ms)
{
    char text[API_REQUEST_TARGET_MAX];
    struct timestamp time;

    if (!api_request_text(call, name, text, sizeof text) ||
        !timestamp_parse(slice_of(text[0] ? text : fallback), now, &time))
        return false;
    *ms = timestamp_to_ms(&time);
    return true;
}

/* A reply of status 0 means that the query is valid. */
static struct reply read_query(const struct api_request *call, struct survey_query *query)
{
    int64_t now = (int64_t)clock_ms(CLOCK_REALTIME) + 1; /* `until` is exclusive */
    struct error error = {0};

    query->filter.wants_denied = slice_equals(api_request_parameter(call, "denied"), "true");
    for (enum filter_list list = 0; list < FILTER_LIST_COUNT; list++) {
        if (!read_filter(call, list, &query->filter, &error)) {
            struct error_text cause = error_cause(&error);

            error_clear(&error);
            return api_request_refuse(400, "bad_request", "%s: %s", filter_list_names[list], cause.text);
        }
    }
    if (!api_request_text(call, "search", query->search, sizeof query->search))
        return api_request_invalid("search: write a part of a name in ASCII, perhaps with its port");
    if (!api_request_number(call, "hosts", SURVEY_ROWS_MAX, &query->host_count) ||
        !api_request_number(call, "records", SURVEY_ROWS_MAX, &query->record_count))
        return api_request_invalid("hosts and records must be numbers up to 1000");
    if (!read_time(call, "since", "24h", now, &query->since_ms))
        return api_request_invalid("since: " TIMESTAMP_HINT);
    if (!read_time(call, "until", "0s", now, &query->until_ms))
        return api_request_invalid("until: " TIMESTAMP_HINT);
    if (slice_equals(api_request_parameter(call, "partial"), "true"))
        query->deadline_ms = clock_ms(CLOCK_MONOTONIC) + PARTIAL_AFTER_MS;
    return query->since_ms < query->until_ms ? (struct reply){0}
                                             : api_request_invalid("since must be earlier than until");
}

static json_t *instances_of(struct database *database, const char *owner)
{
    json_t *sandboxes = sandbox_table_list_owned(database, owner);
    json_t *instances = json_object();

    INVARIANT(instances != NULL); /* NULL would stand for all */
    for (size_t i = 0; i < json_array_size(sandboxes); i++)
        json_object_set_new(instances, json_text(json_array_get(sandboxes, i), "instance"), json_true());
    json_decref(sandboxes);
    return instances;
}

struct reply activity_get(struct api_request *call)
{
    if (call->job)
        return api_request_answer(json_incref(CONTAINER_OF(call->job, struct activity_job, job)->result));
    struct activity_job *activity = calloc(1, sizeof *activity);
    if (!activity)
        return api_request_answer(NULL);
    activity->job.job.run = run;
    activity->job.job.reads_logs = true;
    activity->job.release = release;
    activity->folders = &call->gateway->options->logs;
    activity->query.host_count = TOP_HOSTS;
    activity->query.record_count = RECENT_RECORDS;
    activity->query.is_cancelled = &activity->job.job.is_cancelled;

    struct reply refusal = read_query(call, &activity->query);
    if (refusal.status) {
        release(&activity->job);
        return refusal;
    }
    if (call->only_owner)
        activity->query.instances = instances_of(call->gateway->database, call->only_owner);
    return api_request_await_job(call, &activity->job);
}
