#include "proxy/log/audit_log.h"

#include "approval/client/summary_sender.h"
#include "audit/file.h"
#include "base/notice.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE_MAX (8 * MIB)
#define QUEUE_FLOODABLE_MAX (1 * MIB)

/* A full pipe is ordinary in a burst. It is a stall when what was queued this long ago is still there. */
#define TIMEOUT_MS 1000
#define RECEIPT_TIMEOUT_MS 5000 /* a receipt may have to cross a busy Docker engine */
#define RETRY_MS 100

static uint64_t queued_position(const struct audit_log *log)
{
    return log->written + pool_bytes(&log->queue).length;
}

static uint64_t safe_position(const struct audit_log *log)
{
    return log->needs_receipts ? log->receipted : log->written;
}

void audit_log_begin(const struct audit_log *log, struct audit_record *record, const char *event)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    audit_record_begin(record, &log->identity, now, event);
}

/* Returns 0, or why it has failed. */
static int start_new_file(struct audit_log *log, const char *detail)
{
    struct audit_record record;
    struct log_file file;
    int fd = log_file_open(log->file.path);

    if (fd < 0)
        return errno;
    audit_log_begin(log, &record, "log_reopened");
    audit_record_text(&record, "detail", detail);
    if (!log_file_watch(&file, log->file.path, fd) || audit_file_append(fd, audit_record_end(&record)) < 0) {
        int error = errno;
        close(fd);
        return error;
    }
    close(log->fd);
    log->fd = fd;
    log->file = file;
    return 0;
}

static void follow_path(struct audit_log *log)
{
    enum log_file_state state = log_file_check(&log->file, log->fd);
    const char *detail = state == LOG_FILE_REMOVED ? "the log was removed" : "the log was renamed";
    int error = state == LOG_FILE_IN_PLACE ? 0 : start_new_file(log, detail);

    if (error && !log->reopen_error)
        notice("%s, and \"%s\" was not reopened: %s. If its folder is a new one, restart the sidecar", detail,
               log->file.path, error == EINVAL ? "it is not a regular file" : strerror(error));
    log->reopen_error = error;
    log->is_removed = error && state == LOG_FILE_REMOVED;
}

static int write_queue(struct audit_log *log);

bool audit_log_add(struct audit_log *log, struct audit_record *record, enum audit_rank rank)
{
    if (log->has_ended)
        return false;
    /* One turn can end thousands of connections, and a log that keeps up must not lose their records. */
    if (pool_bytes(&log->queue).length >= QUEUE_FLOODABLE_MAX && !log->is_stuck) {
        follow_path(log);
        write_queue(log);
    }
    bool has_room = rank == AUDIT_ORDINARY || pool_bytes(&log->queue).length < QUEUE_FLOODABLE_MAX;

    if (!has_room || !pool_append(&log->pool, &log->queue, audit_record_end(record))) {
        log->lost++;
        return false;
    }
    if (log->summary)
        summary_sender_note(log->summary, writer_result(&record->writer));
    return true;
}

void audit_log_add_line(struct audit_log *log, struct slice line)
{
    if (!log->has_ended && !pool_append(&log->pool, &log->queue, line))
        log->lost++;
}

void audit_log_take_receipt(struct audit_log *log, uint64_t position)
{
    log->receipted = position < log->written ? position : log->written;
    audit_log_flush(log);
}

void audit_log_wait(struct audit_log *log, struct audit_waiter *waiter)
{
    waiter->position = queued_position(log);
    list_append(&log->waiters, &waiter->link);
}

bool audit_log_is_available(const struct audit_log *log)
{
    return log->error == 0;
}

/* Returns 0 once the queue is empty, or why it is not. */
static int write_queue(struct audit_log *log)
{
    if (log->is_removed)
        return log->reopen_error;
    for (struct slice queue; (queue = pool_bytes(&log->queue)).length > 0;) {
        struct slice batch = audit_file_whole_lines(slice_first(queue, AUDIT_LINE_MAX));
        if (batch.length == 0)
            batch = queue; /* a long message of the channel, on which nobody else writes */
        ssize_t result =
            log->is_file ? audit_file_append(log->fd, queue) : write(log->fd, batch.data, batch.length);
        if (result < 0)
            return errno;

        size_t count = (size_t)result;
        log->written += count;
        pool_consume(&log->pool, &log->queue, count);
    }
    return 0;
}

static void log_dropped(struct audit_log *log)
{
    struct audit_record record;

    audit_log_begin(log, &record, "gap");
    audit_record_number(&record, "lost", log->lost);
    if (pool_append(&log->pool, &log->queue, audit_record_end(&record)))
        log->lost = 0;
}

static bool is_overdue(struct audit_log *log)
{
    uint64_t now = uv_now(log->retry.loop);

    if (safe_position(log) >= log->overdue_position) {
        log->overdue_position = queued_position(log);
        log->overdue_at = now + (log->needs_receipts ? RECEIPT_TIMEOUT_MS : TIMEOUT_MS);
    }
    return now >= log->overdue_at;
}

static void set_error(struct audit_log *log, int error)
{
    if (error && !log->error)
        notice("cannot write the audit log (%s): no new connection passes without its record",
               error == EAGAIN ? "its reader has stalled" : strerror(error));
    else if (!error && log->error)
        notice("the audit log is being written again");
    log->error = error;
}

static void wake_waiters(struct audit_log *log)
{
    while (!list_is_empty(&log->waiters)) {
        struct audit_waiter *waiter = CONTAINER_OF(log->waiters.next, struct audit_waiter, link);
        bool is_written = waiter->position <= safe_position(log) && !log->reopen_error;

        if (!is_written && !log->error)
            return;
        list_remove(&waiter->link);
        waiter->on_done(waiter, is_written);
    }
}

static void on_retry(uv_timer_t *timer)
{
    audit_log_flush(timer->data);
}

static void on_room(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    uv_poll_stop(poll);
    audit_log_flush(poll->data);
}

void audit_log_flush(struct audit_log *log)
{
    int error;

    follow_path(log);

    /* Waiters that are woken may add records, and the loop is about to sleep. */
    do {
        error = write_queue(log);
        if (!error && log->lost > 0) {
            log_dropped(log);
            error = write_queue(log);
        }
        int delay = !error && safe_position(log) < log->written ? EAGAIN : error;
        if (log->reopen_error)
            set_error(log, log->reopen_error);
        else if (delay != EAGAIN || is_overdue(log))
            set_error(log, delay);
        wake_waiters(log);
    } while (!error && log->queue.data);

    if (error == EAGAIN && log->can_poll)
        uv_poll_start(&log->room, UV_WRITABLE, on_room);
    log->is_stuck = error != 0;
    if (safe_position(log) < queued_position(log) || log->reopen_error)
        uv_timer_start(&log->retry, on_retry, RETRY_MS, 0);
    else
        uv_timer_stop(&log->retry);
}

static void before_sleep(uv_prepare_t *prepare)
{
    struct audit_log *log = prepare->data;

    if (log->queue.data && !log->is_stuck)
        audit_log_flush(log);
}

void audit_log_start(struct audit_log *log, uv_loop_t *loop, int fd, struct audit_identity identity)
{
    struct stat status;

    *log = (struct audit_log){
        .fd = fd,
        .is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode),
        .identity = identity,
        .pool.limit = QUEUE_MAX,
    };
    list_init(&log->waiters);
    uv_timer_init(loop, &log->retry);
    uv_prepare_init(loop, &log->before_sleep);
    log->can_poll = uv_poll_init(loop, &log->room, fd) == 0;
    log->retry.data = log->before_sleep.data = log->room.data = log;
    uv_prepare_start(&log->before_sleep, before_sleep);
}

void audit_log_watch(struct audit_log *log, const char *path)
{
    if (!log_file_watch(&log->file, path, log->fd))
        log->file.path = NULL;
}

void audit_log_end(struct audit_log *log)
{
    struct audit_record record;

    audit_log_begin(log, &record, "stop");
    audit_log_add(log, &record, AUDIT_ORDINARY);
    log->has_ended = true;
    audit_log_flush(log);
}

uint64_t audit_log_unwritten(const struct audit_log *log)
{
    uint64_t count = log->lost;

    for (struct slice rest = pool_bytes(&log->queue); rest.length > 0; slice_cut(&rest, '\n'))
        count++;
    return count;
}

void audit_log_free(struct audit_log *log)
{
    pool_consume(&log->pool, &log->queue, SIZE_MAX);
}
