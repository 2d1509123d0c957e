/* What `postern doctor` runs in a sandbox. Each trial prints what happened, and ends with 0 if that was
 * right. */
#include "base/clock.h"
#include "base/macros.h"
#include "init/protocol.h"
#include "init/roles.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPIN_MS 600

static bool write_file(const char *name)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    if (fd < 0)
        puts(strerror(errno));
    return fd >= 0;
}

static bool exceed_memory(size_t limit)
{
    size_t size = limit + limit / 2;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int status = 0;

    if (memory == MAP_FAILED) {
        puts("an allocation above the limit fails, but several processes can pass it together");
        return false;
    }
    if (fork() == 0) {
        memset(memory, 1, size);
        _exit(EXIT_SUCCESS);
    }
    wait(&status);
    printf("a process that took %zu MiB under a limit of %zu was %s\n", size / MIB, limit / MIB,
           WIFSIGNALED(status) ? "killed" : "not stopped");
    return WIFSIGNALED(status);
}

static bool exceed_processes(unsigned long limit)
{
    unsigned long started = 0;
    int lifeline[2];

    if (pipe(lifeline) != 0)
        return false;
    for (pid_t pid; started <= limit && (pid = fork()) >= 0; started++) {
        if (pid == 0)
            _exit(close(lifeline[1]) + (int)read(lifeline[0], &(char){0}, 1));
    }
    close(lifeline[1]);
    while (wait(NULL) > 0)
        continue;
    printf("%lu could be started under a limit of %lu\n", started, limit);
    return started <= limit;
}

/* The first and last periods may be whole ones, so it allows for twice the limit. */
static bool exceed_cpus(unsigned long millicpus)
{
    uint64_t began_at = clock_ms(CLOCK_MONOTONIC);
    uint64_t used_before = clock_ms(CLOCK_PROCESS_CPUTIME_ID);

    while (clock_ms(CLOCK_MONOTONIC) < began_at + SPIN_MS)
        continue;
    uint64_t share =
        1000 * (clock_ms(CLOCK_PROCESS_CPUTIME_ID) - used_before) / (clock_ms(CLOCK_MONOTONIC) - began_at);

    printf("a busy loop got %.2f CPUs under a limit of %.2f\n", (double)share / 1000,
           (double)millicpus / 1000);
    return share <= 2 * millicpus;
}

int trial_main(char **arguments)
{
    unsigned long limit = strtoul(arguments[1], NULL, 10);
    bool is_right = strcmp(arguments[0], "workspace") == 0   ? write_file(arguments[1])
                    : strcmp(arguments[0], "memory") == 0    ? exceed_memory(limit)
                    : strcmp(arguments[0], "processes") == 0 ? exceed_processes(limit)
                                                             : exceed_cpus(limit);

    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
