/* Answers one query of the Activity view. It counts with the code of `postern audit --summary`. */
#pragma once

#include "approval/gateway/activity/log_folders.h"
#include "audit/filter.h"

#include <stdatomic.h>

#define SURVEY_ROWS_MAX 1000

struct survey_query {
    struct filter filter;
    char search[HOSTNAME_MAX + sizeof ":65535"]; /* a part of HOST:PORT, in lower case */
    json_t *instances;                           /* as keys: those that the caller may see; NULL for all */
    int64_t since_ms;
    int64_t until_ms;
    uint64_t host_count;
    uint64_t record_count;
    uint64_t deadline_ms; /* on CLOCK_MONOTONIC, for indexing; 0 for none */
    const atomic_bool *is_cancelled;
};

/* The API's answer, or NULL. It runs on any thread, but only one at a time. */
json_t *survey_run(const struct survey_query *query, const struct log_folders *folders);
