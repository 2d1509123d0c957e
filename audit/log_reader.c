#include "audit/log_reader.h"

#include "audit/source.h"
#include "base/notice.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLLOW_PAUSE_US 200000
#define LINES_BETWEEN_PAUSES 8192

struct log {
    dev_t device;
    ino_t inode;
    char *path;
    struct source source;
    struct audit_entry *next; /* NULL while it is suspended */
    struct timestamp next_time;
    uint64_t size;
    unsigned seen_in_scan;
    bool keeps_descriptor; /* a stream, or a followed file that may be renamed */
    bool has_stopped;      /* and is not read again */
};

static int compare_inodes(const void *one, const void *other)
{
    const struct log *logs[] = {one, other};

    if (logs[0]->device != logs[1]->device)
        return logs[0]->device < logs[1]->device ? -1 : 1;
    if (logs[0]->inode != logs[1]->inode)
        return logs[0]->inode < logs[1]->inode ? -1 : 1;
    return 0;
}

static void fail(struct log_reader *reader, const char *path, const char *cause)
{
    reader->reading.failures++;
    notice("cannot read all of \"%s\": %s", path, cause);
}

static void suspend(struct log *log)
{
    source_suspend(&log->source);
    free(log->next);
    log->next = NULL;
    if (!log->keeps_descriptor && log->source.fd >= 0) {
        close(log->source.fd);
        log->source.fd = -1;
    }
}

static void count_line(struct reading *reading, const struct log *log, enum entry_status status)
{
    bool is_torn = status == ENTRY_TORN || status == ENTRY_AFTER_A_TORN_ONE;

    if (is_torn && reading->torn++ == 0)
        snprintf(reading->first_torn, sizeof reading->first_torn, "%s:%llu", log->path,
                 (unsigned long long)log->source.line_number);
    if (status == ENTRY_FOREIGN)
        reading->foreign++;
    if (status == ENTRY_NEWER)
        reading->newer++;
}

static bool pause_if_due(struct log_reader *reader, const struct source *source)
{
    bool may_wait = source->is_stream && source_is_drained(source);

    if (reader->on_pause && (may_wait || source->line_number % LINES_BETWEEN_PAUSES == 0) &&
        !reader->on_pause(reader, may_wait))
        reader->is_stopped = true;
    return !reader->is_stopped;
}

static int open_if_same(int folder, const char *path, const struct log *log)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_dev == log->device && status.st_ino == log->inode))
        return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}

/* While it was suspended, rotation may have given it another name in its folder. -1 with errno set. */
static int reopen(const struct log *log)
{
    int fd = open_if_same(AT_FDCWD, log->path, log);
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s", log->path);
    DIR *folder = fd < 0 && errno == ENOENT ? opendir(dirname(path)) : NULL;
    if (!folder)
        return fd;
    for (const struct dirent *entry; fd < 0 && (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && status.st_ino == log->inode)
            fd = open_if_same(dirfd(folder), entry->d_name, log);
    }
    closedir(folder);
    errno = ENOENT;
    return fd;
}

/* Moves on to the log's next record, and returns whether there is one. `reading` gets the counts. */
static bool advance(struct log_reader *reader, struct log *log, struct reading *reading)
{
    struct source *source = &log->source;
    struct slice line;

    if (source->fd < 0 && (source->fd = reopen(log)) < 0)
        source->failure = errno == ENOENT ? "it was removed before its turn" : strerror(errno);
    if (!log->next && !(log->next = malloc(sizeof *log->next)))
        source->failure = "memory has run out";
    while (source->fd >= 0 && log->next && pause_if_due(reader, source)) {
        uint64_t before = source->offset;
        bool has_line = source_next(source, &line);
        reading->bytes += source->offset - before;
        if (!has_line)
            break;
        enum entry_status status = slice_trim(line).length > 0 ? entry_parse(line, log->next) : ENTRY_BLANK;
        count_line(reading, log, status);
        if (status == ENTRY_WHOLE || status == ENTRY_AFTER_A_TORN_ONE) {
            log->next_time = timestamp_of(log->next->fields[FIELD_TIME]);
            return true;
        }
    }
    return false;
}

static bool comes_first(const struct log *one, const struct log *other)
{
    int order = strcmp(one->next_time.text, other->next_time.text);

    return order ? order < 0 : strverscmp(one->path, other->path) < 0;
}

static void enqueue(struct log_reader *reader, struct log *log)
{
    size_t at = reader->queue_length++;

    for (; at > 0 && comes_first(log, reader->queue[(at - 1) / 2]); at = (at - 1) / 2)
        reader->queue[at] = reader->queue[(at - 1) / 2];
    reader->queue[at] = log;
}

static void replace_first(struct log_reader *reader, struct log *log)
{
    struct log **queue = reader->queue;
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < reader->queue_length; at = child) {
        if (child + 1 < reader->queue_length && comes_first(queue[child + 1], queue[child]))
            child++;
        if (!comes_first(queue[child], log))
            break;
        queue[at] = queue[child];
    }
    queue[at] = log;
}

static void advance_first(struct log_reader *reader)
{
    struct log *log = reader->queue[0];

    if (advance(reader, log, &reader->reading)) {
        replace_first(reader, log);
        return;
    }
    if (log->source.failure)
        fail(reader, log->path, log->source.failure);
    log->has_stopped = log->source.failure || log->source.is_stream || log->source.is_gzipped;
    suspend(log);
    replace_first(reader, reader->queue[--reader->queue_length]);
}

/* A file's first record gives its start. It is then suspended until the merge reaches that time. */
static void schedule(struct log_reader *reader, struct log *log)
{
    struct source before = log->source;

    log->next_time = (struct timestamp){""};
    if (!before.is_stream && reader->log_count > 1 && reader->scans == 1) {
        static _Thread_local struct reading ignored;
        advance(reader, log, &ignored);
        suspend(log);
        before.fd = log->source.fd;
        log->source = before;
    }
    enqueue(reader, log);
}

static struct log *add_log(struct log_reader *reader, const struct stat *status)
{
    struct log *log = malloc(sizeof *log);

    if ((reader->log_count & (reader->log_count - 1)) == 0) { /* at 0 and at each power of two */
        reader->logs = reallocarray(reader->logs, 2 * reader->log_count + 1, sizeof(struct log *));
        reader->queue = reallocarray(reader->queue, 2 * reader->log_count + 1, sizeof(struct log *));
    }
    INVARIANT(log && reader->logs && reader->queue);
    *log = (struct log){.device = status->st_dev, .inode = status->st_ino};
    log->source = (struct source){.fd = -1, .is_stream = !S_ISREG(status->st_mode)};
    log->source.may_grow = reader->follows && !log->source.is_stream;
    INVARIANT(tsearch(log, &reader->logs_by_inode, compare_inodes) != NULL);
    reader->reading.files++;
    reader->reading.bytes_in_all += (uint64_t)status->st_size;
    return reader->logs[reader->log_count++] = log;
}

/* A file is known by its inode, so one that is named twice, or has been rotated, is read once. */
static struct log *find_or_add_log(struct log_reader *reader, const char *path, const struct stat *status)
{
    struct log key = {.device = status->st_dev, .inode = status->st_ino};
    struct log **found = tfind(&key, &reader->logs_by_inode, compare_inodes);
    struct log *log = found ? *found : add_log(reader, status);

    /* What logrotate has compressed meanwhile has been read already. */
    log->has_stopped |= !found && reader->scans > 1 && slice_equals(slice_tail(slice_of(path), '.'), "gz");
    free(log->path);
    INVARIANT((log->path = strdup(path)) != NULL);
    log->size = (uint64_t)status->st_size;
    log->seen_in_scan = reader->scans;
    return log;
}

static void scan_folder(struct log_reader *reader, const char *path)
{
    int64_t since = timestamp_to_ms(&reader->since) / 1000;
    DIR *folder = opendir(path);
    struct stat status;

    if (!folder) {
        fail(reader, path, strerror(errno));
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char file[PATH_MAX];
        snprintf(file, sizeof file, "%s/%s", path, entry->d_name);
        if (stat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_mtime + 1 >= since)
            find_or_add_log(reader, file, &status);
    }
    closedir(folder);
}

static void scan_path(struct log_reader *reader, const char *path)
{
    bool is_input = strcmp(path, "-") == 0;
    struct stat status;

    if ((is_input ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0) {
        if (reader->scans == 1)
            fail(reader, path, strerror(errno));
    } else if (S_ISDIR(status.st_mode) && !is_input) {
        scan_folder(reader, path);
    } else {
        struct log *log = find_or_add_log(reader, is_input ? "standard input" : path, &status);
        log->keeps_descriptor = is_input || reader->follows || log->source.is_stream;
        if (is_input && log->source.fd < 0)
            log->source = (struct source){.fd = dup(STDIN_FILENO), .is_stream = true};
    }
}

static void free_log(struct log_reader *reader, struct log *log)
{
    tdelete(log, &reader->logs_by_inode, compare_inodes);
    log->keeps_descriptor = false;
    suspend(log);
    free(log->path);
    free(log);
}

/* Queues every log that has something new. Returns whether any could, later. */
static bool scan(struct log_reader *reader)
{
    size_t kept = 0;
    bool may_grow = false;

    reader->scans++;
    for (size_t i = 0; i < reader->paths.count; i++)
        scan_path(reader, reader->paths.items[i]);
    for (size_t i = 0; i < reader->log_count; i++) {
        struct log *log = reader->logs[i];
        struct stat status;
        bool is_there = log->source.fd >= 0 && fstat(log->source.fd, &status) == 0;

        log->size = is_there ? (uint64_t)status.st_size : log->size;
        if (log->seen_in_scan != reader->scans &&
            !(is_there && (status.st_nlink > 0 || log->size > log->source.offset))) {
            free_log(reader, log);
            continue;
        }
        reader->logs[kept++] = log;
        if (log->size < log->source.offset && !log->has_stopped && !log->source.is_stream)
            log->source.offset = log->source.line_number = 0; /* it has been truncated */
        if (!log->has_stopped && (log->source.is_stream || log->size > log->source.offset))
            schedule(reader, log);
        may_grow |= !log->source.is_stream;
    }
    reader->log_count = kept;
    return may_grow || (kept == 0 && reader->reading.failures == 0);
}

static bool is_in_period(struct log_reader *reader, const struct timestamp *time)
{
    struct reading *reading = &reader->reading;

    if (strcmp(time->text, reader->since.text) < 0 ||
        (reader->until.text[0] && strcmp(time->text, reader->until.text) >= 0)) {
        reading->outside++;
        return false;
    }
    if (reading->records++ == 0 || strcmp(time->text, reading->first.text) < 0)
        reading->first = *time;
    if (strcmp(time->text, reading->last.text) > 0)
        reading->last = *time;
    return true;
}

static bool await_more(struct log_reader *reader)
{
    if (!reader->follows || !reader->may_grow || (reader->on_pause && !reader->on_pause(reader, true)))
        return false;
    usleep(FOLLOW_PAUSE_US);
    reader->may_grow = scan(reader);
    return true;
}

const struct audit_entry *log_reader_next(struct log_reader *reader)
{
    if (reader->scans == 0)
        reader->may_grow = scan(reader);
    while (!reader->is_stopped && (reader->queue_length > 0 || await_more(reader))) {
        const struct log *first = reader->queue_length > 0 ? reader->queue[0] : NULL;
        if (first && (reader->has_returned_first || !first->next)) {
            reader->has_returned_first = false;
            advance_first(reader);
        } else if (first) {
            reader->has_returned_first = true;
            if (is_in_period(reader, &first->next_time))
                return first->next;
        }
    }
    return NULL;
}

void log_reader_close(struct log_reader *reader)
{
    for (size_t i = 0; i < reader->log_count; i++)
        free_log(reader, reader->logs[i]);
    free(reader->logs);
    free(reader->queue);
}
