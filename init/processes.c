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

#include "base/clock.h"
#include "base/macros.h"
#include "init/confine.h"

#define ROUNDS_MAX 2000
#define STOP_ALL_AFTER_MS 1000
#define FINISHED_KEPT 4096
#define TERMINATED_MAX 4096
#define TEXT_SIZE 4096

/*
 * A mark is the hard value of a limit that children inherit, that /proc shows, and that Linux has not used
 * since 2.4. A watcher's soft value is 0.
 */
struct mark_limit {
    unsigned resource;
    const char *row;
};

static uint64_t finished[FINISHED_KEPT]; /* by number, modulo its length */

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

/* The second is for hosts that have lowered the first, and for gVisor, which cannot set it. A watcher asks
 * before it marks itself. */
static struct mark_limit mark_limit(void)
{
    static struct mark_limit chosen;
    struct rlimit locks;

    if (chosen.row)
        return chosen;
    if (getrlimit(RLIMIT_LOCKS, &locks) == 0 && locks.rlim_max == RLIM_INFINITY &&
        setrlimit(RLIMIT_LOCKS, &locks) == 0)
        chosen = (struct mark_limit){RLIMIT_LOCKS, "\nMax file locks"};
    else
        chosen = (struct mark_limit){RLIMIT_RSS, "\nMax resident set"};
    return chosen;
}

bool processes_mark_watcher(uint64_t number)
{
    return setrlimit(mark_limit().resource, &(struct rlimit){0, number}) == 0;
}

bool processes_mark_command(uint64_t number)
{
    return setrlimit(mark_limit().resource, &(struct rlimit){number, number}) == 0 &&
           confine_fix_limit(mark_limit().resource);
}

enum role {
    UNRELATED,
    WATCHER,
    COMMAND,
    ZOMBIE, /* of either */
};

struct mark {
    uint64_t number; /* 0 for none */
    bool is_of_a_watcher;
};

static struct mark read_mark(struct scan *scan)
{
    char *hard;

    read_file(scan, "limits");
    uint64_t soft = strtoull(field(scan, mark_limit().row), &hard, 10);
    uint64_t number = strtoull(hard, NULL, 10);
    return (struct mark){number, number > 0 && soft == 0};
}

static bool is_zombie(struct scan *scan)
{
    read_file(scan, "status");
    return field(scan, "\nState:\t")[0] == 'Z';
}

static enum role role_in(struct scan *scan, uint64_t number)
{
    struct mark mark = read_mark(scan);

    if (mark.number != number)
        return UNRELATED;
    if (is_zombie(scan))
        return ZOMBIE;
    return mark.is_of_a_watcher ? WATCHER : COMMAND;
}

/* A stopped process would not act on it. */
static bool terminate(pid_t pid)
{
    bool is_sent = kill(pid, SIGTERM) == 0;

    kill(pid, SIGCONT);
    return is_sent;
}

/*
 * The list comes first: what a handler of SIGTERM starts, to clean up, must not get the signal too. `number`
 * is 0 for all that `is_spared` leaves.
 */
static long terminate_chosen(uint64_t number, bool (*is_spared)(uint64_t number))
{
    static pid_t chosen[TERMINATED_MAX];
    struct scan scan = {.proc = opendir("/proc")};
    size_t count = 0;
    long signalled = 0;

    while (next_process(&scan)) {
        struct mark mark =
            count < COUNT_OF(chosen) ? read_mark(&scan) : (struct mark){.is_of_a_watcher = true};

        if (!mark.is_of_a_watcher && (is_spared ? !is_spared(mark.number) : mark.number == number) &&
            !is_zombie(&scan))
            chosen[count++] = scan.pid;
    }
    for (size_t i = 0; i < count; i++)
        signalled += terminate(chosen[i]);
    return signalled;
}

long processes_terminate_marked(uint64_t number)
{
    return terminate_chosen(number, NULL);
}

long processes_terminate_others(bool (*is_spared)(uint64_t number))
{
    return terminate_chosen(0, is_spared);
}

bool processes_has_marked(uint64_t number)
{
    struct scan scan = {.proc = opendir("/proc")};

    while (next_process(&scan)) {
        if ((number == 0 || read_mark(&scan).number == number) && !is_zombie(&scan)) {
            closedir(scan.proc);
            return true;
        }
    }
    return false;
}

bool processes_are_any_alive(void)
{
    return processes_has_marked(0);
}

void processes_note_finished(uint64_t number)
{
    finished[number % FINISHED_KEPT] = number;
}

/* A command can send the signal too. So its watcher must also be gone, which its client then notices. */
bool processes_has_finished(uint64_t number)
{
    struct scan scan = {.proc = opendir("/proc")};
    sigset_t signals;
    siginfo_t info;

    while (next_process(&scan)) {
        if (role_in(&scan, number) == WATCHER) {
            closedir(scan.proc);
            return false;
        }
    }
    sigemptyset(&signals);
    sigaddset(&signals, PROCESSES_FINISHED_SIGNAL);
    for (int i = 0; i < FINISHED_KEPT && sigtimedwait(&signals, &info, &(struct timespec){0}) > 0; i++)
        processes_note_finished((uint32_t)info.si_value.sival_int);
    return !scan.has_failed && finished[number % FINISHED_KEPT] == number;
}

struct ending {
    uint64_t number;
    uint64_t began_at;
    bool has_stopped_all;
    long alive;
};

/*
 * Returns how many it has seen, zombies included, or -1. Busy processes can starve this one, so it kills
 * whole groups, and if it still takes long, stops everything. A group has no process of another command.
 */
static long kill_marked(struct ending *ending)
{
    struct scan scan = {.proc = opendir("/proc")};
    long alive = 0;
    long seen = 0;

    while (next_process(&scan)) {
        enum role role = role_in(&scan, ending->number);

        if (role != UNRELATED) {
            kill(-scan.pid, SIGKILL);
            kill(scan.pid, SIGKILL);
            seen++;
        }
        if (role == WATCHER || role == COMMAND)
            alive++;
        if (!ending->has_stopped_all && clock_ms(CLOCK_MONOTONIC) - ending->began_at > STOP_ALL_AFTER_MS)
            ending->has_stopped_all = kill(-1, SIGSTOP) == 0;
    }
    if (ending->alive == 0)
        ending->alive = alive;
    return scan.has_failed ? -1 : seen;
}

/*
 * A process that forks and exits in a loop can outrun a scan. But it leaves zombies, which only we reap, and
 * only between the scans. So a scan that sees nothing proves that nothing is left.
 */
long processes_end_marked(uint64_t number, bool are_all_stopped)
{
    struct ending ending = {.number = number, .began_at = clock_ms(CLOCK_MONOTONIC)};
    long seen = kill_marked(&ending);

    for (int round = 0; seen > 0 && round < ROUNDS_MAX; round++) {
        if (ending.has_stopped_all)
            kill(-1, SIGSTOP);
        poll(NULL, 0, 1);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        seen = kill_marked(&ending);
    }
    if (ending.has_stopped_all && !are_all_stopped)
        kill(-1, SIGCONT);
    return seen < 0 ? -1 : ending.alive;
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
