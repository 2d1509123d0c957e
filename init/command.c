#include "init/command.h"

#include "base/macros.h"
#include "init/init_config.h"
#include "init/node_warning.h"
#include "init/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

int command_catch_signals(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int fd = signalfd(-1, &all, SFD_CLOEXEC);
    if (fd < 0)
        exit(EXIT_POSTERN_FAILED);
    return fd;
}

static void enter_folder(void)
{
    const char *folder = getenv(COMMAND_FOLDER_VARIABLE);

    if (folder && chdir(folder) != 0) {
        dprintf(STDERR_FILENO, "postern: cannot start in %s: %s\n", folder, strerror(errno));
        _exit(EXIT_POSTERN_FAILED);
    }
    unsetenv(COMMAND_FOLDER_VARIABLE);
}

/* `errors` gets errno if the program cannot be run. */
static _Noreturn void become(const struct command *command, int errors)
{
    sigset_t none;

    /* On a terminal it stays in its watcher's session, as the kernel lets no orphaned group be suspended. */
    if (command->takes_terminal)
        setpgid(0, 0);
    else
        setsid();
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(command->streams[fd], fd) < 0)
            _exit(EXIT_POSTERN_FAILED);
    }
    if (command->takes_terminal)
        tcsetpgrp(STDIN_FILENO, getpid());
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_DUMPABLE, 1); /* or /proc/self would be root's */
    init_config_apply();
    if (command->number && !processes_mark_command(command->number))
        _exit(EXIT_POSTERN_FAILED);
    char *path;
    if (getenv("PATH") && asprintf(&path, "%s:" INIT_FOLDER, getenv("PATH")) > 0)
        setenv("PATH", path, true);
    enter_folder();
    node_warning_silence();
    execvp(command->words[0], command->words);

    int error = errno;
    dprintf(STDERR_FILENO, "postern: %s: %s\n", command->words[0],
            error == ENOENT ? "command not found in the sandbox" : strerror(error));
    bool was_told = write(errors, &error, sizeof error) > 0;
    _exit(error == ENOENT || !was_told ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int next_signal(int signals)
{
    struct signalfd_siginfo info;

    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

/* The client then suspends itself, and sends SIGCONT at `fg`. */
static bool has_ended(const struct command *command, pid_t pid, int *status)
{
    if (waitpid(pid, status, WNOHANG | (command->takes_terminal ? WUNTRACED : 0)) != pid)
        return false;
    if (!WIFSTOPPED(*status))
        return true;
    if (command->number)
        dprintf(command->streams[0], INIT_STOPPED_MARK);
    else
        kill(-pid, SIGCONT); /* nobody could */
    return false;
}

/* Signals go to the whole group, as a terminal's do: else a shell would leave its child behind. */
static int watch(const struct command *command, pid_t pid, int signals, int client)
{
    struct pollfd sources[] = {{signals, POLLIN}, {client, POLLIN}};
    int status = 0;

    while (!has_ended(command, pid, &status)) {
        int number = SIGCHLD;

        poll(sources, COUNT_OF(sources), -1);
        if (sources[0].revents)
            number = next_signal(signals);
        else if (sources[1].revents && recv(client, &number, sizeof number, 0) != sizeof number)
            sources[1].fd = -1;
        if (number != SIGCHLD)
            kill(-pid, number);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

struct command_result command_run(const struct command *command, int signals, int client)
{
    struct command_result result = {.status = EXIT_POSTERN_FAILED};
    int errors[2];

    if (command->number && !processes_mark_watcher(command->number)) {
        dprintf(command->streams[2],
                "postern: a command needs `ulimit -Hx` or `ulimit -Hm` to be unlimited\n");
        return result;
    }
    if (command->takes_terminal) {
        setsid();
        ioctl(command->streams[0], TIOCSCTTY, 0);
    }
    pid_t pid = pipe2(errors, O_CLOEXEC) == 0 ? fork() : -1;

    if (pid < 0) {
        dprintf(command->streams[2], "postern: cannot start a process in the sandbox: %s\n", strerror(errno));
        return result;
    }
    if (pid == 0)
        become(command, errors[1]);

    /* Whoever is at a stream's other end must see it close when the command closes it. */
    for (int i = 0; i < 3 && !command->takes_terminal; i++)
        close(command->streams[i]);
    close(errors[1]);
    if (read(errors[0], &result.exec_error, sizeof result.exec_error) <= 0)
        result.exec_error = 0;
    close(errors[0]);
    result.status = watch(command, pid, signals, client);
    if (command->number)
        sigqueue(1, PROCESSES_FINISHED_SIGNAL, (union sigval){.sival_int = (int)command->number});
    return result;
}

void command_start_in_background(char **words)
{
    if (!words[0] || fork() != 0)
        return;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int log = open(BACKGROUND_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        log = nothing;
    become(&(struct command){words, {nothing, log, log}}, nothing);
}

void command_reap(int signals)
{
    struct signalfd_siginfo info;

    if (read(signals, &info, sizeof info) == sizeof info && (int)info.ssi_signo == PROCESSES_FINISHED_SIGNAL)
        processes_note_finished((uint32_t)info.ssi_int);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}
