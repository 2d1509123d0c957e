#include "system/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

bool process_prepare(void)
{
    /* splice has no MSG_NOSIGNAL, and a log at its size limit must fail like one on a full disk. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* Else a client's socket could become standard output. Read-only, so that a log sent there fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY) != fd)
            return false;
    }
    return true;
}

/* O_NONBLOCK belongs to the open file, which the shell shares. So open it afresh where that is possible. */
void process_never_block_on(int fd)
{
    struct stat status;
    char path[32];

    if (fstat(fd, &status) != 0 || S_ISREG(status.st_mode))
        return;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int own = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (own >= 0) {
        dup2(own, fd);
        close(own);
    }
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

int process_catch_signals(const int *numbers)
{
    sigset_t set;

    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

void process_hide_memory(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}

size_t process_raise_descriptor_limit(void)
{
    struct rlimit limit;

    INVARIANT(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        return limit.rlim_max;
    return limit.rlim_cur;
}
