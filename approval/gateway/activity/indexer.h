/* Keeps the logs' indexes up to date in the background, in turns that are short enough for a query to wait
 * for. */
#pragma once

#include "approval/gateway/activity/log_folders.h"
#include "approval/gateway/jobs.h"

/* Set the first two, and leave the rest zero. */
struct indexer {
    struct jobs *jobs;
    const struct log_folders *folders;

    struct job job;
    struct log_index_scan scan;
    uint64_t turn_ends_at;
    uint64_t due_at;
    bool is_running;
    bool has_finished;
};

/* Call it every second. */
void indexer_tick(struct indexer *indexer);
