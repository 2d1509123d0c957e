/* Merges any number of logs by time, as a stream. Only those that overlap in time are open at once. */
#pragma once

#include "audit/entry.h"
#include "audit/timestamp.h"
#include "base/string_list.h"

#include <limits.h>

/* What has been read so far. */
struct reading {
    uint64_t files;
    uint64_t failures; /* files that could not be read to their end; each has had a notice */
    uint64_t records;  /* within the period */
    uint64_t outside;  /* the period */
    uint64_t torn;
    uint64_t foreign;
    uint64_t newer;
    char first_torn[PATH_MAX + 32]; /* FILE:LINE */
    struct timestamp first;
    struct timestamp last;
    uint64_t bytes;
    uint64_t bytes_in_all; /* as far as that is known */
};

/* Set what stands before `reading`, as needed, and leave the rest zero. */
struct log_reader {
    struct string_list paths; /* files, folders of them, or "-" */
    struct timestamp since;
    struct timestamp until; /* exclusive */
    bool follows;
    bool (*on_pause)(struct log_reader *reader, bool may_wait); /* now and then; false ends the reading */

    struct reading reading;
    struct log **logs;
    size_t log_count;
    struct log **queue; /* a heap, by the time of each one's next record */
    size_t queue_length;
    void *logs_by_inode;
    unsigned scans;
    bool has_returned_first;
    bool may_grow;
    bool is_stopped;
};

/* The next record, valid until the next call, or NULL at the end. */
const struct audit_entry *log_reader_next(struct log_reader *reader);

void log_reader_close(struct log_reader *reader);
