/*
 * A read-only mount lies on a file, not on its name. When the host saves that file by renaming another over
 * it, as git and many editors do, the kernel drops the mount, and the sandbox can write the new file.
 */
#pragma once

#include "sandbox/files/mounts.h"

struct guard_watch {
    struct string_list paths;
    int *fds; /* held open, so that no new file can get the same inode number */
};

/* Before the mounts are made. */
struct guard_watch guard_watch_start(const struct mounts *mounts);

/* A guarded path that now names another file, or NULL. It allocates nothing. */
const char *guard_watch_find_lost(const struct guard_watch *watch);
