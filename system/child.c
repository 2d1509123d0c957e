#include "system/child.h"

#include "base/clock.h"
#include "base/exit_status.h"
#include "base/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_MS 100
#define CAPTURED_MAX (16 * MIB)

/* Each goes above them all first, so that placing one cannot overwrite another. */
static void place_descriptors(const struct child_plan *plan, const struct child *child)
{
    int count = (int)plan->fd_count;
    int *moved = arena_alloc(plan->fd_count * sizeof *moved);
    int nothing = open("/dev/null", O_RDWR);

    for (int i = 0; i < count; i++) {
        int fd = plan->fds[i] == CHILD_CAPTURED ? child->captured[i] : plan->fds[i];
        moved[i] = fcntl(plan->fds[i] == CHILD_NOTHING ? nothing : fd, F_DUPFD, count);
    }
    for (int i = 0; i < count; i++) {
        if (dup2(moved[i], i) < 0)
            _exit(EXIT_POSTERN_FAILED);
    }
    closefrom(count);
}

static _Noreturn void become(const struct child_plan *plan, const struct child *child)
{
    sigset_t none;

    if (!plan->shares_terminal)
        setsid();
    if (plan->dies_with_us)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (plan->folder && chdir(plan->folder) != 0)
        _exit(EXIT_POSTERN_FAILED);
    place_descriptors(plan, child);
    if (plan->starts_stopped)
        raise(SIGSTOP);
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (plan->function)
        _exit(plan->function(plan->context));
    execve(plan->argv.items[0], unconst(plan->argv.items),
           unconst(plan->environment ? plan->environment : (const char *const[]){NULL}));
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", plan->argv.items[0], strerror(errno));
    _exit(EXIT_NOT_FOUND);
}

struct child child_start(const struct child_plan *plan)
{
    struct child child = {.ends_its_group = plan->ends_its_group};

    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
        child.captured[i] = plan->fds[i] == CHILD_CAPTURED ? memfd_create("captured", MFD_CLOEXEC) : -1;
    child.pid = fork();
    if (child.pid == 0)
        become(plan, &child);
    if (child.pid > 0 && plan->starts_stopped)
        waitid(P_PID, (id_t)child.pid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT);
    return child;
}

static char *take_captured(int fd, bool *is_cut)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;

    size = size < CAPTURED_MAX ? size : CAPTURED_MAX;
    char *text = arena_alloc(size + 1);
    if (pread(fd, text, size, 0) < 0)
        text[0] = '\0';
    close(fd);
    *is_cut = strlen(text) < size;
    /* In place, so that a caller who wipes it leaves no copy. */
    struct slice trimmed = slice_trim(slice_of(text));
    memmove(text, trimmed.data, trimmed.length);
    memset(text + trimmed.length, 0, size - trimmed.length);
    return text;
}

static struct child_result collect(struct child *child)
{
    struct child_result result = {EXIT_POSTERN_FAILED, "", "cannot start a process"};
    int status;

    if (child->pid > 0 && waitpid(child->pid, &status, 0) == child->pid) {
        char *errors = take_captured(child->captured[STDERR_FILENO], &(bool){false});
        for (char *end = errors; (end = strchr(end, '\n'));)
            *end = ' ';
        result.status = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
        result.output = take_captured(child->captured[STDOUT_FILENO], &result.is_output_cut);
        result.errors = errors;
    }
    *child = (struct child){0};
    return result;
}

bool child_has_ended(const struct child *child)
{
    siginfo_t info = {0};

    return child->pid <= 0 || waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
}

struct child_result child_finish(struct child *child, int timeout_ms)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + (uint64_t)timeout_ms;

    while (!child_has_ended(child) && clock_ms(CLOCK_MONOTONIC) < deadline)
        poll(NULL, 0, 1);
    bool is_late = !child_has_ended(child);
    if (is_late)
        kill(child->pid, SIGKILL);
    if (child->pid > 0 && child->ends_its_group)
        kill(-child->pid, SIGKILL); /* before the wait, while nothing else can have its number */

    struct child_result result = collect(child);
    if (is_late)
        result.errors = arena_format("it gave no answer in %d s", timeout_ms / 1000);
    return result;
}

bool child_await_input(const struct child *child, int fd, int timeout_ms)
{
    for (int waited = 0; waited < timeout_ms; waited += CHECK_MS) {
        bool has_ended = child_has_ended(child);

        if (poll(&(struct pollfd){fd, POLLIN}, 1, has_ended ? 0 : CHECK_MS) > 0)
            return true;
        if (has_ended)
            break;
    }
    return false;
}

struct child_result child_run(struct string_list argv, const char *const *environment)
{
    const int fds[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED};
    struct child child = child_start(&(struct child_plan){argv, environment, fds, COUNT_OF(fds)});

    return child_finish(&child, CHILD_TIMEOUT_MS);
}

void child_socket_pair(int type, int *ours, int *theirs)
{
    int ends[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) {
        notice("cannot make a socket: %s", strerror(errno));
        exit(EXIT_POSTERN_FAILED);
    }
    *ours = ends[0];
    *theirs = ends[1];
}

int child_keep_only(int fd)
{
    const int fds[] = {CHILD_NOTHING, CHILD_NOTHING, CHILD_NOTHING, fd};

    place_descriptors(&(struct child_plan){.fds = fds, .fd_count = COUNT_OF(fds)}, &(struct child){0});
    return STDERR_FILENO + 1;
}
