/* The process that syncs a sandbox's mirrors whenever either side changes. */
#pragma once

#include <sys/types.h>

/* All zeros is none. */
struct git_watcher {
    pid_t pid;
    int socket;
};

/* If the caller is killed, the watcher syncs what the sandbox still writes, and then ends by itself. */
struct git_watcher git_watcher_start(const char *instance);

void git_watcher_stop(struct git_watcher *watcher);
