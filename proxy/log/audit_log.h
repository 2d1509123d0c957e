/*
 * Writes audit records without ever blocking: they queue, and go out together once in each turn of the loop.
 * A stream can wait until its record is written. Records that find the queue full are counted, and the
 * count is logged when there is room again.
 */
#pragma once

#include "audit/record.h"
#include "base/list.h"
#include "proxy/io/pool.h"
#include "proxy/log/log_file.h"

#include <uv.h>

struct audit_waiter {
    struct link link; /* list_remove cancels the wait */
    uint64_t position;
    void (*on_done)(struct audit_waiter *waiter, bool is_written);
};

struct audit_log {
    int fd;
    struct log_file file;
    int reopen_error; /* why the file, which has left its path, has no successor; or 0 */
    bool is_removed;  /* so nothing is written to it */
    bool is_file;
    bool has_ended;
    bool is_stuck;       /* the last write failed */
    bool needs_receipts; /* a record counts as written only once the reader says so */
    struct audit_identity identity;
    struct summary_sender *summary; /* is shown each record; may be NULL */
    struct pool pool;
    struct buffer queue;
    uint64_t written; /* bytes, since the start */
    uint64_t receipted;
    uint64_t lost;             /* records, since the last one that said so */
    int error;                 /* why the log is unavailable, or 0 */
    uint64_t overdue_position; /* a slow reader must get this far... */
    uint64_t overdue_at;       /* ...by this time */
    struct link waiters;
    uv_prepare_t before_sleep;
    uv_timer_t retry;
    uv_poll_t room; /* only a pipe, socket or terminal has one */
    bool can_poll;
};

/* `fd` must not block, unless it is a regular file. */
void audit_log_start(struct audit_log *log, uv_loop_t *loop, int fd, struct audit_identity identity);

/*
 * If the log is a regular file at `path`: once it is removed or renamed, the next flush starts a new one.
 * Until that succeeds, the log is unavailable.
 */
void audit_log_watch(struct audit_log *log, const char *path);

/* Begins a record with this log's identity and the present time. */
void audit_log_begin(const struct audit_log *log, struct audit_record *record, const char *event);

enum audit_rank {
    AUDIT_ORDINARY,
    AUDIT_FLOODABLE, /* gets a part of the queue only, so that refusals cannot crowd out `close` records */
};

/* Ends the record and queues it. False if it was only counted. */
bool audit_log_add(struct audit_log *log, struct audit_record *record, enum audit_rank rank);

/* Queues a message of the channel behind the records. */
void audit_log_add_line(struct audit_log *log, struct slice line);

/* The reader has stored all that was written up to `position`. */
void audit_log_take_receipt(struct audit_log *log, uint64_t position);

/* Calls back, never at once, when all that is queued now is written or the log has become unavailable. */
void audit_log_wait(struct audit_log *log, struct audit_waiter *waiter);

bool audit_log_is_available(const struct audit_log *log);

/* Writes what can be written now. The loop calls this by itself. */
void audit_log_flush(struct audit_log *log);

/* Adds `stop`, once nothing can pass any more. Later records, such as a late decision's, are ignored. */
void audit_log_end(struct audit_log *log);

/* How many records have not been written, whether queued or lost. */
uint64_t audit_log_unwritten(const struct audit_log *log);

void audit_log_free(struct audit_log *log);
