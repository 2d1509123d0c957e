#include "sandbox/log/log_store.h"

#include "audit/file.h"
#include "audit/record.h"
#include "base/arena.h"
#include "system/locks.h"
#include "system/state_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_DAYS 30
#define DEFAULT_MIB 1024
#define HOUR 3600
#define EVICTION_LOG_PREFIX "pruned-"

/* A supervisor prunes whenever a sandbox has filled a part, so nothing here uses the arena. */

struct stored_log {
    char name[NAME_MAX + 1];
    struct timespec changed;
    uint64_t size;
};

static bool read_limit(const char *name, uint64_t *value, struct error *error)
{
    const char *text = getenv(name);

    if (!text || !text[0] || (slice_to_number(slice_of(text), UINT32_MAX, value) && *value > 0))
        return true;
    return error_add(error, "%s cannot be \"%s\": write a whole number above 0, without a unit", name, text);
}

bool log_store_read_retention(struct log_retention *retention, struct error *error)
{
    *retention = (struct log_retention){DEFAULT_DAYS, DEFAULT_MIB};
    bool is_right = read_limit("POSTERN_LOG_DAYS", &retention->days, error) &&
                    read_limit("POSTERN_LOG_MIB", &retention->bytes, error);

    retention->bytes *= MIB;
    return is_right;
}

const char *log_store_folder(void)
{
    static char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/logs", state_folder());
    return folder;
}

/* NAME-INSTANCE.jsonl, or NAME-INSTANCE.NUMBER.jsonl for an earlier part. False for anyone else's file. */
static bool identify(const char *file, struct audit_identity *identity, bool *is_latest)
{
    struct slice rest = slice_tail(slice_of(file), '-');
    size_t name_length = (size_t)(rest.data - file);
    struct slice instance = slice_cut(&rest, '.');

    *is_latest = slice_equals(rest, "jsonl");
    snprintf(identity->sandbox, sizeof identity->sandbox, "%.*s", (int)name_length - 1, file);
    snprintf(identity->instance.text, sizeof identity->instance.text, "%.*s", SLICE_ARGS(instance));
    return name_length > 1 && instance.length == sizeof identity->instance.text - 1 &&
           (*is_latest || slice_equals(slice_after(rest, slice_span(rest, "0123456789")), ".jsonl"));
}

void log_store_describe_eviction(struct audit_record *record, const struct audit_identity *identity,
                                 const char *file, const struct stat *status)
{
    struct timespec now;
    char until[32];
    struct tm utc;

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(until, sizeof until, "%FT%TZ", gmtime_r(&status->st_mtime, &utc));
    audit_record_begin(record, identity, now, "pruned");
    audit_record_text(record, "file", file);
    audit_record_number(record, "bytes", (uint64_t)status->st_size);
    audit_record_text(record, "until", until);
}

/* One file for each month, so that these logs expire like the others. */
static bool log_eviction(const char *file, const struct stat *status)
{
    struct audit_identity identity;
    struct audit_record record;
    char path[PATH_MAX];
    char month[32];
    struct tm utc;

    if (!identify(file, &identity, &(bool){false}))
        return false;
    log_store_describe_eviction(&record, &identity, file, status);
    strftime(month, sizeof month, "%Y-%m", gmtime_r(&(time_t){time(NULL)}, &utc));
    snprintf(path, sizeof path, "%s/logs/" EVICTION_LOG_PREFIX "%s.jsonl", state_folder(), month);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    bool is_left = fd >= 0 && audit_file_append(fd, audit_record_end(&record)) > 0;
    close(fd);
    return is_left;
}

void log_store_evict(const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0 && log_eviction(slice_tail(slice_of(path), '/').data, &status))
        unlink(path);
}

static int compare_ages(const void *one, const void *other)
{
    const struct timespec *times[] = {&((const struct stored_log *)one)->changed,
                                      &((const struct stored_log *)other)->changed};

    if (times[0]->tv_sec != times[1]->tv_sec)
        return times[0]->tv_sec < times[1]->tv_sec ? -1 : 1;
    return (int)(times[0]->tv_nsec - times[1]->tv_nsec);
}

/* Oldest first. The caller frees them. */
static struct stored_log *list_logs(DIR *folder, size_t *count, uint64_t *total)
{
    struct writer logs = {0};
    struct stat status;

    for (const struct dirent *entry;
         (entry = readdir(folder)) && writer_grow(&logs, sizeof(struct stored_log));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct stored_log log = {.changed = status.st_mtim, .size = (uint64_t)status.st_size};
        snprintf(log.name, sizeof log.name, "%s", entry->d_name);
        writer_slice(&logs, (struct slice){(const char *)&log, sizeof log});
        *total += log.size;
    }
    *count = logs.length / sizeof(struct stored_log);
    if (*count > 0)
        qsort(logs.data, *count, sizeof(struct stored_log), compare_ages);
    return (struct stored_log *)(void *)logs.data;
}

void log_store_prune(struct log_retention retention)
{
    DIR *folder = opendir(log_store_folder());
    time_t oldest_kept = time(NULL) - (time_t)retention.days * 24 * HOUR;
    uint64_t total = 0;
    size_t count = 0;
    struct stored_log *logs =
        folder && flock(dirfd(folder), LOCK_EX | LOCK_NB) == 0 ? list_logs(folder, &count, &total) : NULL;

    for (size_t i = 0; i < count && (logs[i].changed.tv_sec < oldest_kept || total > retention.bytes); i++) {
        struct audit_identity identity;
        bool is_latest;
        bool is_old = logs[i].changed.tv_sec < oldest_kept;
        bool is_log = identify(logs[i].name, &identity, &is_latest);
        char path[PATH_MAX];

        bool is_being_written = is_log && is_latest && locks_is_alive(identity.instance.text);
        bool is_old_eviction_log = is_old && slice_starts_with(slice_of(logs[i].name), EVICTION_LOG_PREFIX);

        if (is_being_written || !(is_log || is_old_eviction_log))
            continue;
        snprintf(path, sizeof path, "%s/logs/%s", state_folder(), logs[i].name);
        if (is_old)
            unlink(path);
        else
            log_store_evict(path);
        total -= logs[i].size;
    }
    free(logs);
    if (folder)
        closedir(folder);
}

void log_store_prune_if_due(struct log_retention retention)
{
    const char *stamp = arena_format("%s/pruned", state_folder());
    struct stat status;

    if (stat(stamp, &status) == 0 && labs(time(NULL) - status.st_mtime) < HOUR)
        return;
    close(open(stamp, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    log_store_prune(retention);
}
