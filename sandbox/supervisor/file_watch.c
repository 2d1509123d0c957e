#include "sandbox/supervisor/file_watch.h"

#include "base/clock.h"
#include "base/notice.h"
#include "sandbox/files/workspace.h"
#include "system/beneath.h"
#include "system/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* A sandbox drives this, so nothing here uses the arena, and each call's work is bounded. */
#define STEPS_IN_A_CALL 200000
#define BUSY_MAX 1024
#define EVENTS (IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK)

struct key {
    char text[16];
};

static struct key key_of(int descriptor)
{
    struct key key;

    snprintf(key.text, sizeof key.text, "%d", descriptor);
    return key;
}

static void overflow(struct file_watch *watch, const char *detail)
{
    uint64_t now = clock_ms(CLOCK_BOOTTIME);
    struct audit_record record;

    if (watch->overflowed_at && now - watch->overflowed_at < 1000)
        return;
    watch->overflowed_at = now;
    log_writer_begin(watch->log, &record, "change_overflow");
    audit_record_text(&record, "detail", detail);
    log_writer_report(watch->log, &record, LOG_FREE);
}

/* A log in the workspace would otherwise record its own growth. */
static bool is_the_log(const struct file_watch *watch, const char *path)
{
    const char *workspace = watch->log->spec->workspace;

    return slice_starts_with(slice_of(watch->log->file.path), workspace) &&
           strcmp(watch->log->file.path + strlen(workspace), path) == 0;
}

static void note(struct file_watch *watch, const char *operation, const char *path)
{
    char inside[2 * PATH_MAX];
    struct audit_record record;

    if (is_the_log(watch, path))
        return;
    snprintf(inside, sizeof inside, "%s%s", watch->target, path);
    log_writer_begin(watch->log, &record, "change");
    audit_record_text(&record, "operation", operation);
    audit_record_rest(&record, "path", slice_of(inside));
    log_writer_report(watch->log, &record, LOG_CHANGE);
}

static bool append_name(struct file_watch *watch, char path[PATH_MAX], size_t length, const char *name)
{
    bool fits = (size_t)snprintf(path + length, PATH_MAX - length, "/%s", name) < PATH_MAX - length;

    if (!fits)
        overflow(watch, "a path is too long");
    return fits;
}

static DIR *add_watch(struct file_watch *watch, const char *path)
{
    int fd = beneath_open(watch->log->spec->workspace, path, O_RDONLY | O_DIRECTORY);
    int descriptor = fd >= 0 ? inotify_add_watch(watch->fd, beneath_alias(fd).text, EVENTS) : -1;

    if (descriptor >= 0) {
        json_object_set_new(watch->folders, key_of(descriptor).text, json_string_nocheck(path));
        return fdopendir(fd);
    }
    if (errno != ENOENT && errno != ENOTDIR &&
        errno != ELOOP) /* then it has gone again, and that has its record */
        overflow(watch, errno == ENOSPC
                            ? "a folder is not watched: raise the sysctl fs.inotify.max_user_watches"
                            : "a folder cannot be read, and is not watched");
    close(fd);
    return NULL;
}

/*
 * A new folder may have been filled before it had a watch. One that has moved keeps its watch, under its new
 * path.
 */
static void watch_tree(struct file_watch *watch, char path[PATH_MAX], bool is_new)
{
    size_t length = strlen(path);
    DIR *folder = add_watch(watch, path);
    struct stat status;

    for (const struct dirent *entry; folder && watch->steps_left > 0 && (entry = readdir(folder));) {
        if (--watch->steps_left == 0)
            overflow(watch, "too many files came at once, and some folders are not watched");
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            !append_name(watch, path, length, entry->d_name))
            continue;
        if (is_new)
            note(watch, "created", path);
        if (entry->d_type == DT_DIR ||
            (entry->d_type == DT_UNKNOWN &&
             fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
             S_ISDIR(status.st_mode)))
            watch_tree(watch, path, is_new);
    }
    if (folder)
        closedir(folder);
}

/* It may have left the workspace. If it has not, the next event brings it back. */
static void lose_tree(struct file_watch *watch, const char *path)
{
    const char *key;
    json_t *folder;

    json_object_foreach (watch->folders, key, folder) {
        if (json_is_string(folder) && path_is_within(json_string_value(folder), path))
            json_object_iter_set_new(watch->folders, json_object_key_to_iter(key), json_null());
    }
}

/* The kernel calls a file that has no name yet #INODE. */
static bool is_unnamed(const struct file_watch *watch, const char *path)
{
    if (strrchr(path, '/')[1] != '#')
        return false;
    int fd = beneath_open(watch->log->spec->workspace, path, O_PATH | O_NOFOLLOW);

    close(fd);
    return fd < 0;
}

static void take_change(struct file_watch *watch, uint32_t mask, char path[PATH_MAX])
{
    bool is_busy = json_object_get(watch->busy, path) != NULL;

    if (mask & (IN_CREATE | IN_MOVED_TO))
        note(watch, "created", path);
    else if (mask & (IN_DELETE | IN_MOVED_FROM))
        note(watch, "removed", path);
    else if (mask & (IN_MODIFY | IN_ATTRIB) && !is_busy && !is_unnamed(watch, path))
        note(watch, "changed", path);

    if (mask & (IN_CLOSE_WRITE | IN_DELETE | IN_MOVE))
        json_object_del(watch->busy, path);
    else if (mask & (IN_CREATE | IN_MODIFY) && json_object_size(watch->busy) < BUSY_MAX)
        json_object_set_new_nocheck(watch->busy, path, json_true());
    if (mask & IN_ISDIR && mask & IN_MOVED_FROM)
        lose_tree(watch, path);
    if (mask & IN_ISDIR &&
        mask & (IN_CREATE | IN_MOVED_TO | IN_ATTRIB)) /* the last may have made it readable */
        watch_tree(watch, path, !(mask & IN_ATTRIB));
}

static void take_event(struct file_watch *watch, const struct inotify_event *event)
{
    const char *folder = json_string_value(json_object_get(watch->folders, key_of(event->wd).text));
    char path[PATH_MAX] = "";

    if (event->mask & IN_Q_OVERFLOW) {
        watch->overflowed_at = 0;
        overflow(watch, "changes came faster than they could be read");
        watch_tree(watch, path, false);
    } else if (event->mask & IN_IGNORED) {
        json_object_del(watch->folders, key_of(event->wd).text);
    } else if (folder && event->len > 0 &&
               append_name(watch, path, (size_t)snprintf(path, sizeof path, "%s", folder), event->name)) {
        take_change(watch, event->mask, path);
    }
}

void file_watch_catch_up(struct file_watch *watch)
{
    static alignas(struct inotify_event) char events[64 * KIB];
    uint64_t now = clock_ms(CLOCK_BOOTTIME);

    if (!watch->folders)
        return;
    if (now - watch->busy_since >= 1000) {
        json_object_clear(watch->busy);
        watch->busy_since = now;
    }
    watch->steps_left = STEPS_IN_A_CALL;
    for (int reads = 0; reads < 16; reads++) {
        ssize_t size = read(watch->fd, events, sizeof events);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const void *)(events + at);
            take_event(watch, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
        if (size <= 0)
            break;
    }
}

bool file_watch_start(struct file_watch *watch, struct log_writer *log, struct error *error)
{
    char path[PATH_MAX] = "";

    *watch = (struct file_watch){log, -1};
    if (!log->spec->settings.audits_files)
        return true;
    watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch->fd < 0)
        return error_add(
            error,
            "cannot watch the workspace for audit_files: %s. The sysctl fs.inotify.max_user_instances "
            "may be too low",
            strerror(errno));
    *watch = (struct file_watch){log,           watch->fd,     workspace_target(log->spec),
                                 json_object(), json_object(), .steps_left = SIZE_MAX};
    watch_tree(watch, path, false);
    if (watch->overflowed_at)
        notice("warning: audit_files cannot watch all of the workspace, as the log's change_overflow record "
               "says");
    return true;
}
