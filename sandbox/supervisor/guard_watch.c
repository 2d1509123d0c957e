#include "sandbox/supervisor/guard_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

struct guard_watch guard_watch_start(const struct mounts *mounts)
{
    struct guard_watch watch = {.fds = arena_alloc(mounts->count * sizeof *watch.fds)};

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount->is_guard && mount->access == MOUNT_READ_ONLY) {
            watch.fds[watch.paths.count] = open(mount->source, O_PATH | O_NOFOLLOW | O_CLOEXEC);
            STRING_LIST_ADD(&watch.paths, mount->source);
        }
    }
    return watch;
}

const char *guard_watch_find_lost(const struct guard_watch *watch)
{
    for (size_t i = 0; i < watch->paths.count; i++) {
        struct stat then;
        struct stat now;

        if (fstat(watch->fds[i], &then) != 0 || lstat(watch->paths.items[i], &now) != 0 ||
            then.st_dev != now.st_dev || then.st_ino != now.st_ino)
            return watch->paths.items[i];
    }
    return NULL;
}
