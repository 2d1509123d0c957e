#include "init/processes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/confine.h"

/* The mark is a limit that children inherit, that /proc shows, and that the kernel has not used since 2.4. */
#define MARK_RESOURCE RLIMIT_LOCKS
#define MARK_ROW "\nMax file locks"

#define ROUNDS_MAX 2000
#define ROUNDS_BEFORE_STOPPING_ALL 50
#define TEXT_SIZE 4096

struct scan {
    DIR *proc;
    pid_t pid;
    bool has_failed;
    char text[TEXT_SIZE];
};

static bool next_process(struct scan *scan)
{
    for (const struct dirent *entry; scan->proc && (entry = readdir(scan->proc));) {
        scan->pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (scan->pid > 1)
            return true;
    }
    scan->has_failed |= !scan->proc;
    if (scan->proc)
        closedir(scan->proc);
    return false;
}

/* A process that has gone has an empty file. */
static void read_file(struct scan *scan, const char *name)
{
    snprintf(scan->text, sizeof scan->text, "%d/%s", scan->pid, name);
    int fd = openat(dirfd(scan->proc), scan->text, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : read(fd, scan->text, sizeof scan->text - 1);

    scan->has_failed |= count < 0 && errno != ENOENT && errno != ESRCH;
    scan->text[count > 0 ? count : 0] = '\0';
    close(fd);
}

/* What follows the key in the file that was read, or "". A process's name has its line breaks escaped. */
static const char *field(const struct scan *scan, const char *key)
{
    const char *found = strstr(scan->text, key);

    return found ? found + strlen(key) : "";
}

bool processes_mark_self(uint64_t number)
{
    return setrlimit(MARK_RESOURCE, &(struct rlimit){number, number}) == 0 &&
           confine_fix_limit(MARK_RESOURCE);
}

/* Returns how many it has seen, zombies included, or -1. */
static long kill_marked(uint64_t number, long *alive)
{
    struct scan scan = {.proc = opendir("/proc")};
    long seen = 0;

    while (next_process(&scan)) {
        read_file(&scan, "limits");
        if (strtoull(field(&scan, MARK_ROW), NULL, 10) != number)
            continue;
        read_file(&scan, "status");
        if (field(&scan, "\nState:\t")[0] != 'Z')
            ++*alive;
        kill(scan.pid, SIGKILL);
        seen++;
    }
    return scan.has_failed ? -1 : seen;
}

/*
 * A process that forks and exits in a loop can outrun a scan. But it leaves zombies, which only we reap, and
 * only between the scans. So a scan that sees nothing proves that nothing is left.
 */
long processes_end_marked(uint64_t number, bool are_all_stopped)
{
    long alive = 0;
    long seen = kill_marked(number, &alive);
    int round = 0;

    for (; seen > 0 && round < ROUNDS_MAX; round++) {
        if (round >= ROUNDS_BEFORE_STOPPING_ALL)
            kill(-1, SIGSTOP);
        poll(NULL, 0, 1);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        long again = 0;
        seen = kill_marked(number, &again);
        if (alive == 0)
            alive = again;
    }
    if (round > ROUNDS_BEFORE_STOPPING_ALL && !are_all_stopped)
        kill(-1, SIGCONT);
    return seen < 0 ? -1 : alive;
}

/* A second SIGSTOP stays pending while a process is stopped, and only a SIGCONT takes it away. */
void processes_end_woken(void)
{
    struct scan scan = {.proc = opendir("/proc")};

    while (next_process(&scan)) {
        read_file(&scan, "status");
        const char *pending = field(&scan, "\nShdPnd:\t");
        bool is_stop_pending = strtoull(pending, NULL, 16) & 1ULL << (SIGSTOP - 1);

        if (pending[0] && !is_stop_pending && !strchr("Tt", field(&scan, "\nState:\t")[0]))
            kill(scan.pid, SIGKILL);
    }
}
