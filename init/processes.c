#include "init/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS_MAX 4000
#define STATUS_SIZE (4 * 1024)

/* What follows "\nKEY:\t" in /proc/PID/status, or "". A process's name has its line breaks escaped there. */
static const char *field(const char *status, const char *key)
{
    const char *found = strstr(status, key);

    return found ? found + strlen(key) : "";
}

static void kill_matching(bool (*matches)(const char *status), bool with_groups)
{
    DIR *proc = opendir("/proc");
    char status[STATUS_SIZE];

    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 1)
            continue;
        snprintf(status, sizeof status, "%d/status", pid);
        int fd = openat(dirfd(proc), status, O_RDONLY | O_CLOEXEC);
        ssize_t count = read(fd, status, sizeof status - 1);
        close(fd);
        status[count > 0 ? count : 0] = '\0';
        if (count > 0 && matches(status)) {
            kill(with_groups ? -pid : pid, SIGKILL);
            kill(pid, SIGKILL);
        }
    }
    if (proc)
        closedir(proc);
}

static bool is_our_child(const char *status)
{
    return strtol(field(status, "\nPPid:\t"), NULL, 10) == getpid();
}

/* A second SIGSTOP stays pending while a process is stopped, and only a SIGCONT takes it away. */
static bool has_woken(const char *status)
{
    const char *pending = field(status, "\nShdPnd:\t");

    return pending[0] && !(strtoull(pending, NULL, 16) & 1ULL << (SIGSTOP - 1)) &&
           !strchr("Tt", field(status, "\nState:\t")[0]);
}

void processes_end_woken(void)
{
    kill_matching(has_woken, false);
}

/* The children of each child that dies become ours, however they have detached themselves. */
void processes_end_descendants(void)
{
    for (int round = 0; round < ROUNDS_MAX; round++) {
        pid_t reaped;

        kill_matching(is_our_child, true);
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        if (reaped < 0)
            return;
        poll(NULL, 0, 1);
    }
}
