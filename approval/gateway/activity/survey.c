#include "approval/gateway/activity/survey.h"

#include "approval/client/summary.h"
#include "approval/gateway/activity/kind_cache.h"
#include "audit/tally.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/list.h"

#include <stdio.h>

#define BUCKETS 48

struct place_in_log {
    int64_t time_ms;
    size_t log;
    uint64_t offset;
};

struct survey {
    struct log_index_scan scan;
    const struct survey_query *query;
    json_t *paths; /* the last is being read */
    bool is_of_summaries;
    struct kind_cache cache;
    int64_t bucket_ms;
    uint64_t buckets[BUCKETS][SERIES_NONE + 1];
    struct tally_row totals;
    struct tally hosts;
    uint64_t other_refusals;
    uint64_t unnamed;
    uint64_t lost;
    uint64_t pruned;
    uint64_t listed;
    struct place_in_log latest[2 * SURVEY_ROWS_MAX + 1];
    size_t latest_count;
    int64_t too_old_ms; /* to be among the latest */
};

static bool is_of_a_wanted_sandbox(const struct survey_query *query, const struct audit_entry *entry)
{
    char instance[64];

    snprintf(instance, sizeof instance, "%.*s", SLICE_ARGS(entry->fields[FIELD_INSTANCE]));
    return (!query->instances || json_object_get(query->instances, instance)) &&
           filter_matches_list(&query->filter, FILTER_SANDBOX, entry);
}

static bool has_searched_text(const struct survey_query *query, const struct audit_entry *entry)
{
    char subject[TALLY_KEY_MAX + 16];

    return !query->search[0] ||
           (snprintf(subject, sizeof subject, "%.*s:%.*s", SLICE_ARGS(entry->fields[FIELD_HOST]),
                     SLICE_ARGS(entry->fields[FIELD_PORT])) > 0 &&
            strcasestr(subject, query->search));
}

static enum series series_of(const struct audit_entry *entry)
{
    struct tally_row row = {0};

    if (tally_takes(entry))
        tally_count(&row, entry, 1);
    if (row.would_deny || row.allowed)
        return row.would_deny ? SERIES_WOULD_DENY : SERIES_ALLOWED;
    if (row.denied || row.cut)
        return row.denied ? SERIES_DENIED : SERIES_CUT;
    return row.requests_denied ? SERIES_REQUESTS_REFUSED : SERIES_NONE;
}

static void judge(const struct survey *survey, struct kind *kind)
{
    const struct survey_query *query = survey->query;
    struct audit_entry entry;

    log_index_read_kind(kind->text, &entry);
    uint64_t times = survey->is_of_summaries ? entry_number(&entry, FIELD_TIMES) : 0;

    kind->is_judged = true;
    kind->is_listed = (tally_takes(&entry) || entry_decides(&entry, "deny")) &&
                      is_of_a_wanted_sandbox(query, &entry) && filter_matches(&query->filter, &entry) &&
                      has_searched_text(query, &entry);
    kind->series = kind->is_listed ? series_of(&entry) : SERIES_NONE;
    kind->times = times > 0 ? times : 1;
}

static int compare_newest_first(const void *one, const void *other)
{
    const struct place_in_log *places[] = {one, other};

    if (places[0]->time_ms != places[1]->time_ms)
        return places[0]->time_ms > places[1]->time_ms ? -1 : 1;
    return (places[0]->offset < places[1]->offset) - (places[0]->offset > places[1]->offset);
}

static void keep_only_the_latest(struct survey *survey)
{
    qsort(survey->latest, survey->latest_count, sizeof *survey->latest, compare_newest_first);
    if (survey->latest_count > survey->query->record_count) {
        survey->latest_count = survey->query->record_count;
        survey->too_old_ms = survey->latest[survey->latest_count].time_ms;
    }
}

/* From the end, so that few rows are ever among the latest. */
static void count_rows(struct survey *survey, const struct log_index_block *block, struct kind *const *kinds)
{
    const struct survey_query *query = survey->query;

    for (const struct log_index_row *row = block->rows + block->row_count; row-- > block->rows;) {
        if (row->kind >= block->kind_count || row->time_ms < query->since_ms ||
            row->time_ms >= query->until_ms)
            continue;
        struct kind *kind = kinds[row->kind];
        kind->rows++;
        survey->buckets[(row->time_ms - query->since_ms) / survey->bucket_ms][kind->series] += kind->times;
        if (!kind->is_listed || row->time_ms <= survey->too_old_ms)
            continue;
        survey->latest[survey->latest_count++] = (struct place_in_log){
            row->time_ms, json_array_size(survey->paths) - 1, block->start + row->offset};
        if (survey->latest_count > 2 * query->record_count)
            keep_only_the_latest(survey);
    }
}

static void count_kind(void *context, const struct kind *kind)
{
    struct survey *survey = context;
    uint64_t times = kind->rows * kind->times;
    struct audit_entry entry;

    if (times == 0)
        return;
    log_index_read_kind(kind->text, &entry);
    if (!tally_takes(&entry) && is_of_a_wanted_sandbox(survey->query, &entry)) {
        survey->lost += times * (entry_number(&entry, FIELD_LOST) & UINT32_MAX);
        survey->pruned += entry_has(&entry, FIELD_EVENT, "pruned") ? times : 0;
    }
    bool is_unnamed = entry_has(&entry, FIELD_HOST, SUMMARY_OTHER_HOSTS);

    if (is_unnamed && is_of_a_wanted_sandbox(survey->query, &entry))
        survey->unnamed += times;
    if (!kind->is_listed)
        return;
    survey->listed += kind->rows;
    if (!tally_takes(&entry)) {
        survey->other_refusals += times;
        return;
    }
    tally_count(&survey->totals, &entry, times);
    if (entry_is_denied(&entry) && entry.fields[FIELD_HOST].length > 0 && !is_unnamed)
        tally_add_many(&survey->hosts, entry.fields[FIELD_HOST], &entry, times);
}

static void take_block(struct log_index_scan *scan, const struct log_index_block *block)
{
    struct survey *survey = CONTAINER_OF(scan, struct survey, scan);
    struct kind **kinds = malloc((block->kind_count + 1) * sizeof(struct kind *));
    struct kind *uncached = malloc((block->kind_count + 1) * sizeof *uncached);
    struct slice texts = block->kinds;
    size_t uncached_count = 0;

    INVARIANT(kinds && uncached);
    for (size_t i = 0; i < block->kind_count; i++) {
        struct log_index_kind next = log_index_next_kind(&texts);

        kinds[i] = kind_cache_find(&survey->cache, next);
        if (!kinds[i]) {
            kinds[i] = &uncached[uncached_count++];
            *kinds[i] = (struct kind){next.text};
        }
        if (!kinds[i]->is_judged)
            judge(survey, kinds[i]);
    }
    count_rows(survey, block, kinds);
    for (size_t i = 0; i < uncached_count; i++)
        count_kind(survey, &uncached[i]);
    if (uncached_count > block->kind_count / 2)
        kind_cache_empty(&survey->cache, count_kind, survey); /* it is full of other sandboxes' kinds */
    free(uncached);
    free(kinds);
}

static bool is_out_of_time(struct log_index_scan *scan)
{
    const struct survey_query *query = CONTAINER_OF(scan, struct survey, scan)->query;

    return *query->is_cancelled || (query->deadline_ms && clock_ms(CLOCK_MONOTONIC) >= query->deadline_ms);
}

static void take_log(void *context, const char *path, bool is_of_summaries)
{
    struct survey *survey = context;

    if (is_of_summaries != survey->is_of_summaries)
        kind_cache_empty(&survey->cache, count_kind, survey);
    survey->is_of_summaries = is_of_summaries;
    if (!*survey->query->is_cancelled && json_array_append_new(survey->paths, json_string_nocheck(path)) == 0)
        log_index_scan(&survey->scan, path);
}

static const char *reason_of(const struct tally_row *row)
{
    if (!row->remark)
        return "would_deny";
    return row->has_other_reasons || row->would_deny + row->requests_would_deny > 0 ? "several" : row->remark;
}

static json_t *hosts_json(const struct survey *survey)
{
    const struct tally_row **rows = tally_sorted(&survey->hosts, tally_by_denials);
    json_t *hosts = json_array();

    for (size_t i = 0; rows[i] && i < survey->query->host_count; i++)
        json_array_append_new(hosts,
                              json_pack("{ss sI ss}", "host", rows[i]->key, "count",
                                        (json_int_t)tally_denials(rows[i]), "reason", reason_of(rows[i])));
    free(rows);
    return hosts;
}

static json_t *records_json(struct survey *survey)
{
    json_t *records = json_array();

    keep_only_the_latest(survey);
    for (const struct place_in_log *place = survey->latest; place < survey->latest + survey->latest_count;
         place++)
        json_array_append_new(
            records, log_index_read_record(json_string_value(json_array_get(survey->paths, place->log)),
                                           place->offset));
    return records;
}

static json_t *buckets_json(const struct survey *survey)
{
    static const char *const names[] = {"allowed", "would_deny", "denied", "cut", "requests_refused"};
    json_t *buckets = json_array();

    for (size_t i = 0; i < BUCKETS; i++) {
        json_t *bucket = json_object();

        for (size_t series = 0; series < COUNT_OF(names); series++)
            json_object_set_new(bucket, names[series], json_integer((json_int_t)survey->buckets[i][series]));
        json_array_append_new(buckets, bucket);
    }
    return buckets;
}

static json_t *answer_json(struct survey *survey)
{
    const struct tally_row *totals = &survey->totals;
    const struct log_index_scan *scan = &survey->scan;

    /* clang-format off */
    return json_pack("{ss ss sI so s{sI sI sI sI sI sI sI} so sI sI sI so sI sI sI sI sI sI}",
        "since", timestamp_from_ms(survey->query->since_ms).text,
        "until", timestamp_from_ms(survey->query->until_ms).text,
        "bucket_ms", (json_int_t)survey->bucket_ms,
        "buckets", buckets_json(survey),
        "totals",
            "allowed", (json_int_t)totals->allowed,
            "would_deny", (json_int_t)totals->would_deny,
            "denied", (json_int_t)totals->denied,
            "cut", (json_int_t)totals->cut,
            "requests", (json_int_t)totals->requests,
            "requests_refused", (json_int_t)totals->requests_denied,
            "other_refusals", (json_int_t)survey->other_refusals,
        "top_denied", hosts_json(survey),
        "denied_hosts", (json_int_t)survey->hosts.count,
        "unranked", (json_int_t)tally_denials(&survey->hosts.rest),
        "unnamed", (json_int_t)survey->unnamed,
        "recent", records_json(survey),
        "records", (json_int_t)survey->listed,
        "lost", (json_int_t)survey->lost,
        "pruned", (json_int_t)survey->pruned,
        "unread", (json_int_t)scan->unread,
        "bytes", (json_int_t)scan->bytes,
        "bytes_left", (json_int_t)scan->bytes_left);
    /* clang-format on */
}

json_t *survey_run(const struct survey_query *query, const struct log_folders *folders)
{
    struct survey *survey = calloc(1, sizeof *survey);

    if (!survey)
        return NULL;
    survey->scan = (struct log_index_scan){folders->indexes, query->since_ms, query->until_ms, take_block,
                                           is_out_of_time};
    survey->query = query;
    survey->paths = json_array();
    survey->bucket_ms = (query->until_ms - query->since_ms + BUCKETS - 1) / BUCKETS;
    survey->too_old_ms = INT64_MIN;
    log_folders_visit(folders, query->since_ms, take_log, survey);

    kind_cache_empty(&survey->cache, count_kind, survey);
    json_t *answer = answer_json(survey);
    json_decref(survey->paths);
    tally_free(&survey->hosts);
    free(survey);
    return answer;
}
