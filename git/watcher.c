#include "git/watcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "git/mirror.h"
#include "system/child.h"

#define QUIET_MS 15
#define BUSY_ROUNDS_MAX 30
#define RETRY_MS 50
#define ORPHAN_SYNCS 3 /* a second each, which outlasts the sandbox's time to end */

/* Some file systems give no events. */
#define IDLE_MS 10000
#define WITHOUT_INOTIFY_MS 1000

/* One git command changes many files. */
static void await_quiet(int inotify)
{
    char events[16 * KIB];

    for (int round = 0; round < BUSY_ROUNDS_MAX && read(inotify, events, sizeof events) > 0; round++)
        poll(NULL, 0, QUIET_MS);
}

static void watch(const char *instance, int parent)
{
    int inotify = inotify_init1(IN_NONBLOCK);
    struct pollfd sources[] = {{parent, POLLIN}, {inotify, POLLIN}};
    int longest = inotify >= 0 ? IDLE_MS : WITHOUT_INOTIFY_MS;

    const int *hosts = git_mirror_open_hosts(instance);

    git_mirror_hold(instance);
    for (int retry = RETRY_MS; !sources[0].revents;) {
        await_quiet(inotify);

        uint64_t began_at = clock_ms(CLOCK_MONOTONIC);
        git_mirror_follow(instance, hosts);
        bool is_done = git_mirror_sync(instance, inotify >= 0 ? inotify : 0);

        /* The sandbox can cause syncs without end, and its limits do not count them. So half of the time is
         * rest. */
        poll(sources, 1, (int)(clock_ms(CLOCK_MONOTONIC) - began_at));
        poll(sources, COUNT_OF(sources), is_done ? longest : retry);
        retry = is_done ? RETRY_MS : retry < longest ? 2 * retry : retry;
    }

    git_mirror_follow(instance, hosts);
    bool is_orphan = recv(parent, &(char){0}, 1, 0) != 1;
    for (int i = 0; is_orphan && i < ORPHAN_SYNCS; i++) {
        git_mirror_sync(instance, 0);
        sleep(1);
    }
}

struct git_watcher git_watcher_start(const char *instance)
{
    struct git_watcher watcher;
    int theirs;

    child_socket_pair(SOCK_STREAM, &watcher.socket, &theirs);
    watcher.pid = fork();
    if (watcher.pid == 0) {
        watch(instance, child_keep_only(theirs));
        _exit(0);
    }
    close(theirs);
    return watcher;
}

void git_watcher_stop(struct git_watcher *watcher)
{
    if (watcher->pid > 0) {
        send(watcher->socket, "q", 1, MSG_NOSIGNAL);
        waitpid(watcher->pid, NULL, 0);
        close(watcher->socket);
    }
    *watcher = (struct git_watcher){0};
}
