#include "sandbox/execution.h"

#include "init/protocol.h"
#include "program/message.h"
#include "sandbox/backend.h"
#include "sandbox/environment.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#define ENDING_TIMEOUT_SECONDS 10

/* One that the caller ignores, as nohup has it do, is not passed on. */
static int catch_signals(void)
{
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    static const int our_own[] = {SIGWINCH, SIGCHLD, SIGALRM, SIGIO};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(our_own); i++)
        sigaddset(&set, our_own[i]);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        struct sigaction present;
        if (sigaction(passed_on[i], NULL, &present) == 0 && present.sa_handler != SIG_IGN)
            sigaddset(&set, passed_on[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* A frozen command takes no signal, so whoever sends one wants to stop waiting. */
int execution_next_signal(struct execution *execution)
{
    struct signalfd_siginfo info;
    int number = read(execution->signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : SIGCHLD;

    if (number == SIGCHLD || number == SIGWINCH)
        return number == SIGWINCH ? SIGWINCH : 0;
    if (number == SIGIO) {
        visit_take_notices(&execution->visit, &execution->is_frozen);
        execution->is_abandoned |= execution->is_frozen && execution->is_for_a_model;
        return 0;
    }
    execution->is_abandoned |= execution->is_frozen || (number == SIGALRM && execution->has_timed_out);
    if (number == SIGALRM) {
        execution->has_timed_out = true;
        alarm(ENDING_TIMEOUT_SECONDS);
    }
    return execution->is_abandoned ? 0 : number == SIGALRM ? SIGNAL_END_TREE : number;
}

/* What --env named when the sandbox started wins over what is merely inherited. */
static struct string_list with_inherited(const json_t *record, struct string_list named)
{
    struct string_list inherited = environment_inherited();
    struct string_list variables = {0};

    for (size_t i = 0; i < inherited.count; i++) {
        struct slice entry = slice_of(inherited.items[i]);
        struct slice name = slice_cut(&entry, '=');
        if (!json_object_get(json_object_get(record, "parts"),
                             arena_format("variable %.*s", SLICE_ARGS(name))))
            STRING_LIST_ADD(&variables, inherited.items[i]);
    }
    string_list_add_all(&variables, named.items);
    return variables;
}

static int conclude(const struct execution *execution, int status)
{
    if (execution->has_timed_out)
        message("the command ran out of time after %u s, and %s", execution->timeout,
                !execution->is_abandoned ? "was ended with all that it had started"
                : execution->is_frozen   ? "will be ended if the sandbox is resumed"
                                         : "could not be ended: only taking the sandbox down will do that");
    else if (execution->is_abandoned)
        message("the command will be ended if the sandbox is resumed");
    return execution->has_timed_out ? EXIT_TIMED_OUT : execution->is_abandoned ? EXIT_POSTERN_FAILED : status;
}

int execution_run(struct execution *execution, const json_t *record, const struct backend *backend)
{
    struct visit *visit = &execution->visit;

    *visit =
        visit_begin(record, VISIT_EXEC, NULL, execution->shown.count ? execution->shown : execution->command);
    if (visit->failure) {
        message("%s", visit->failure);
        return visit->answer == CONTROL_REFUSED ? EXIT_CANNOT_RUN : EXIT_POSTERN_FAILED;
    }
    execution->variables = with_inherited(record, execution->variables);
    execution->has_terminal =
        tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
    execution->signals = catch_signals();
    fcntl(visit->fd, F_SETOWN, getpid());
    fcntl(visit->fd, F_SETFL, O_ASYNC);
    kill(getpid(), SIGIO); /* for a notice that has come already */
    alarm(execution->timeout);

    int status = backend->execute(record, execution);
    status = conclude(execution, status);
    alarm(0);
    if (execution->has_terminal)
        tcflush(STDIN_FILENO, TCIFLUSH); /* the terminal's replies to the sandbox are not for the shell */
    visit_leave(visit, status, execution->has_timed_out);
    close(execution->signals);
    return status;
}
