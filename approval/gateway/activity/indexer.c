#include "approval/gateway/activity/indexer.h"

#include "base/clock.h"

#define TURN_MS 60
#define PAUSE_MS 60000

/* A turn's time counts from its first piece of work, so each makes progress. */
static bool is_out_of_time(struct log_index_scan *scan)
{
    struct indexer *indexer = CONTAINER_OF(scan, struct indexer, scan);

    if (!indexer->turn_ends_at)
        indexer->turn_ends_at = clock_ms(CLOCK_MONOTONIC) + TURN_MS;
    return indexer->job.is_cancelled || clock_ms(CLOCK_MONOTONIC) > indexer->turn_ends_at;
}

static void run(struct job *job)
{
    struct indexer *indexer = CONTAINER_OF(job, struct indexer, job);

    indexer->turn_ends_at = 0;
    indexer->scan = (struct log_index_scan){.is_out_of_time = is_out_of_time};
    indexer->has_finished = log_folders_index(indexer->folders, &indexer->scan);
}

static void on_done(struct job *job)
{
    struct indexer *indexer = CONTAINER_OF(job, struct indexer, job);

    indexer->is_running = false;
    if (indexer->has_finished)
        indexer->due_at = clock_ms(CLOCK_MONOTONIC) + PAUSE_MS;
    else if (!job->is_cancelled)
        indexer_tick(indexer);
}

void indexer_tick(struct indexer *indexer)
{
    if (indexer->is_running || clock_ms(CLOCK_MONOTONIC) < indexer->due_at)
        return;
    indexer->is_running = true;
    indexer->job = (struct job){run, on_done, .reads_logs = true};
    jobs_add(indexer->jobs, &indexer->job);
}
