/* Where a gateway finds audit logs, and keeps their indexes. */
#pragma once

#include "approval/gateway/activity/log_index.h"

struct log_folders {
    const char *store;     /* the state folder's */
    const char *links;     /* to the files that --audit has named */
    const char *summaries; /* of the sidecars that run elsewhere */
    const char *indexes;
};

typedef void log_folders_visitor(void *context, const char *path, bool is_of_summaries);

/* Each log that was written since then. */
void log_folders_visit(const struct log_folders *folders, int64_t since_ms, log_folders_visitor *visit,
                       void *context);

/* Extends every index, until `is_out_of_time`. Returns whether it has finished, and has removed the unused
 * ones. */
bool log_folders_index(const struct log_folders *folders, struct log_index_scan *scan);
