#include "sandbox/log/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/file.h"
#include "sandbox/log/log_parts.h"
#include "system/path.h"
#include "system/reserve.h"

/* One sandbox can take a quarter of the store. */
#define PARTS_IN_THE_STORE 32
#define PARTS_KEPT 7

/* Taken at once from what the reserve frees, before a sandbox that is still writing gets it. */
#define ROOM_AHEAD (32 * KIB)

#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

void log_file_begin_record(struct audit_record *record, const struct audit_identity *identity,
                           const char *event)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    audit_record_begin(record, identity, now, event);
}

static const char *path_in_the_store(const struct audit_identity *identity)
{
    return arena_format("%s/%s-%s.jsonl", log_store_folder(), identity->sandbox, identity->instance.text);
}

const char *log_file_path(const struct spec *spec)
{
    return spec->audit_path ? spec->audit_path : path_in_the_store(&spec->identity);
}

/* -1 with errno set; EINVAL if it is not a regular file. */
static int open_regular(const char *path, int flags, bool may_use_reserve)
{
    struct stat status;
    int fd;

    while ((fd = open(path, OPEN_FLAGS | flags, 0600)) < 0 && may_use_reserve && reserve_release())
        continue;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = EINVAL;
    return -1;
}

static bool append(int fd, struct slice line, bool may_use_reserve)
{
    while (audit_file_append(fd, line) < 0) {
        if (!may_use_reserve || !reserve_release())
            return false;
        fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_END), ROOM_AHEAD);
    }
    return true;
}

bool log_file_append_afterwards(const char *path, const struct audit_identity *identity, struct slice line)
{
    int fd = open_regular(path, O_NOFOLLOW, false);

    if (fd < 0)
        fd = open_regular(path_in_the_store(identity), O_CREAT | O_NOFOLLOW, true);
    if (fd < 0)
        return false;
    bool is_written = append(fd, line, true);
    close(fd);
    return is_written;
}

bool log_file_open(struct log_file *file, const struct spec *spec, struct error *error)
{
    *file = (struct log_file){.spec = spec, .is_in_the_store = !spec->audit_path};
    snprintf(file->path, sizeof file->path, "%s", log_file_path(spec));
    for (size_t i = 0; i < spec->mounts.count; i++)
        file->is_in_a_mount |= spec->mounts.items[i].access == MOUNT_HIDDEN &&
                               strcmp(spec->mounts.items[i].source, file->path) == 0;
    if (file->is_in_a_mount && spec->settings.audit_limit)
        return error_add(error,
                         "the audit log %s cannot be rotated, because the sandbox could then change it: keep "
                         "it outside the sandbox's mounts, or leave out audit_limit",
                         file->path);

    file->fd = open_regular(file->path, O_CREAT, file->is_in_the_store);
    if (file->fd < 0)
        return error_add(error, "cannot open the audit log \"%s\": %s", file->path,
                         errno == EINVAL ? "it is not a regular file" : strerror(errno));
    file->has_no_name = path_real(file->path) == NULL;
    return true;
}

/* If the operator's path cannot be used again, the log goes on in the store. */
static bool reopen(struct log_file *file)
{
    struct arena_mark mark = arena_mark();
    bool tries_own_path = !file->is_in_the_store && !file->is_in_a_mount;
    int fd = tries_own_path ? open_regular(file->path, O_CREAT | O_NOFOLLOW, false) : -1;

    if (fd < 0 && path_make_folder(log_store_folder()) &&
        (fd = open_regular(path_in_the_store(&file->spec->identity), O_CREAT | O_NOFOLLOW, true)) >= 0) {
        snprintf(file->path, sizeof file->path, "%s", path_in_the_store(&file->spec->identity));
        file->is_in_the_store = true;
    }
    int cause = errno;
    arena_release(mark);
    errno = cause;
    if (fd < 0)
        return false;
    close(file->fd);
    file->fd = fd;
    return true;
}

static bool is_at_its_path(const struct log_file *file, struct stat *status)
{
    struct stat named;

    if (fstat(file->fd, status) != 0)
        return false;
    return file->has_no_name || (stat(file->path, &named) == 0 && named.st_dev == status->st_dev &&
                                 named.st_ino == status->st_ino);
}

/* `status` gets that of the file which is written from now on. */
static bool follow_path(struct log_file *file, struct stat *status)
{
    struct audit_record record;

    if (is_at_its_path(file, status))
        return true;
    int old = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    bool was_removed = status->st_nlink == 0;
    bool was_in_the_store = file->is_in_the_store;

    log_file_begin_record(&record, &file->spec->identity, "log_reopened");
    audit_record_text(&record, "detail",
                      was_removed
                          ? "the earlier file was removed, so its records are lost unless it was copied"
                          : "the earlier file was renamed");
    if (was_removed)
        audit_record_number(&record, "bytes", (uint64_t)status->st_size);
    bool is_open = reopen(file);
    audit_record_rest(&record, "file", slice_of(file->path));

    struct slice line = audit_record_end(&record);
    if (is_open && file->is_in_the_store != was_in_the_store)
        append(old, line, false); /* so that its reader finds the rest */
    is_open = is_open && append(file->fd, line, file->is_in_the_store) && fstat(file->fd, status) == 0;
    int cause = errno;
    close(old);
    errno = cause;
    return is_open;
}

bool log_file_follow_path(struct log_file *file)
{
    return follow_path(file, &(struct stat){0});
}

/* 0 if it is never rotated. */
static uint64_t part_size(const struct log_file *file)
{
    uint64_t wanted = file->spec->settings.audit_limit / (PARTS_KEPT + 1);
    uint64_t share = file->spec->log_retention.bytes / PARTS_IN_THE_STORE;

    if (file->has_no_name)
        return 0;
    return file->is_in_the_store && (wanted == 0 || wanted > share) ? share : wanted;
}

static void evict(struct log_file *file, const char *part)
{
    struct audit_record record;
    struct stat status;

    if (file->is_in_the_store) {
        log_store_evict(part);
    } else if (stat(part, &status) == 0) {
        log_store_describe_eviction(&record, &file->spec->identity, slice_tail(slice_of(part), '/').data,
                                    &status);
        if (append(file->fd, audit_record_end(&record), false))
            unlink(part);
    }
}

/* If this fails, the file grows on: a record matters more than the limit. Sandboxes may share a file. */
static void rotate(struct log_file *file)
{
    struct arena_mark mark = arena_mark();
    bool is_our_turn = flock(file->fd, LOCK_EX | LOCK_NB) == 0 && is_at_its_path(file, &(struct stat){0});
    struct log_parts parts = log_parts_list(file->path);

    if (is_our_turn && rename(file->path, parts.next) == 0 && reopen(file)) {
        for (size_t i = 0; i + PARTS_KEPT <= parts.paths.count; i++)
            evict(file, parts.paths.items[i]);
        if (file->is_in_the_store)
            log_store_prune(file->spec->log_retention);
    }
    flock(file->fd, LOCK_UN);
    arena_release(mark);
}

bool log_file_append(struct log_file *file, struct slice line)
{
    struct stat status;

    if (!follow_path(file, &status))
        return false;
    if (part_size(file) > 0 && status.st_size > 0 && (uint64_t)status.st_size + line.length > part_size(file))
        rotate(file);
    if (!append(file->fd, line, file->is_in_the_store))
        return false;
    file->written += line.length;
    return true;
}
