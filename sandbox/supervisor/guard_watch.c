#include "sandbox/supervisor/guard_watch.h"

#include "config/document.h"
#include "sandbox/files/policy_exposure.h"
#include "system/beneath.h"
#include "system/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct guard {
    const struct mount *mount; /* NULL once it needs no more watching */
    const char *path;          /* on the host */
    int fd;                    /* held open, so that no new file can get the same inode number */
};

static int hold(const char *path)
{
    return open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

/* NULL if it is no guard, or one whose loss the list at the sandbox's end will show. */
static const char *guarded_path(const struct mount *mount)
{
    if (mount->git_folder)
        return mount->git_folder;
    return mount->stand_in || (mount->is_guard && !mount->is_implied && mount->access == MOUNT_READ_ONLY)
               ? mount->source
               : NULL;
}

void guard_watch_start(struct supervisor *supervisor)
{
    const struct mounts *mounts = &supervisor->sandbox->spec->mounts;

    supervisor->guards = arena_alloc(mounts->count * sizeof *supervisor->guards);
    for (size_t i = 0; i < mounts->count; i++) {
        const char *path = guarded_path(&mounts->items[i]);

        if (path)
            supervisor->guards[supervisor->guard_count++] =
                (struct guard){&mounts->items[i], path, hold(path)};
    }
}

static bool is_lost(const struct guard *guard)
{
    struct stat then;
    struct stat now;
    bool is_there = lstat(guard->path, &now) == 0;

    if (is_there && fstat(guard->fd, &then) == 0 && then.st_dev == now.st_dev && then.st_ino == now.st_ino)
        return false;
    if (guard->mount->git_folder)
        return is_there && S_ISDIR(now.st_mode);
    return !guard->mount->stand_in || (is_there && !S_ISLNK(now.st_mode));
}

static bool note_exposure(struct supervisor *supervisor, struct guard *guard)
{
    struct slice trusted = file_read(beneath_alias(guard->fd).text, DOCUMENT_SIZE_MAX);

    guard->mount = NULL;
    return policy_exposure_note(guard->path, supervisor->sandbox->state.instance,
                                trusted.data ? trusted : slice_of(""));
}

static bool hide_again(struct supervisor *supervisor, struct guard *guard)
{
    struct sandbox *sandbox = supervisor->sandbox;

    close(guard->fd);
    guard->fd = hold(guard->path);
    return !supervisor->is_serving ||
           (sandbox->backend->hide_again && sandbox->backend->hide_again(sandbox, guard->mount));
}

static void repair_or_end(struct supervisor *supervisor, struct guard *guard)
{
    const struct mount *mount = guard->mount;

    if (mount->stand_in ? hide_again(supervisor, guard)
                        : mount->is_policy_file && note_exposure(supervisor, guard))
        return;
    context_end_sandbox(supervisor, "guard_lost", "%s was replaced on the host, and so was no longer %s",
                        arena_printable(guard->path),
                        mount->stand_in ? "hidden from the sandbox"
                                        : "read-only in the sandbox. Check its content");
}

void guard_watch_check(struct supervisor *supervisor)
{
    struct arena_mark mark = arena_mark();

    for (size_t i = 0; i < supervisor->guard_count; i++) {
        if (supervisor->guards[i].mount && is_lost(&supervisor->guards[i]))
            repair_or_end(supervisor, &supervisor->guards[i]);
    }
    arena_release(mark);
}
