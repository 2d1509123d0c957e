/*
 * The state folder's logs: how long they are kept, how large they may grow, and the trace of what had to go.
 */
#pragma once

#include "audit/record.h"
#include "base/error.h"
#include "base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct log_retention {
    uint64_t days;
    uint64_t bytes; /* for the whole folder */
};

/* From POSTERN_LOG_DAYS and POSTERN_LOG_MIB. */
MUST_USE bool log_store_read_retention(struct log_retention *retention, struct error *error);

const char *log_store_folder(void);

/* Fills a `pruned` record for a file that is removed for lack of room. */
void log_store_describe_eviction(struct audit_record *record, const struct audit_identity *identity,
                                 const char *file, const struct stat *status);

/* Removes a part of a log for want of room, and records that it did. Without the record, it stays. */
void log_store_evict(const char *path);

/*
 * Removes what is too old, and then the oldest while the folder is too large. It spares what is being
 * written.
 */
void log_store_prune(struct log_retention retention);

/* The same, if that has not been done in the last hour. */
void log_store_prune_if_due(struct log_retention retention);
