#include "sandbox/execution.h"

#include "init/protocol.h"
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

    switch (number) {
    case SIGCHLD:
        return 0;
    case SIGWINCH:
        return SIGWINCH;
    case SIGIO:
        operation_take_notices(&execution->operation);
        execution->is_abandoned |= execution->operation.is_frozen && execution->is_for_a_model;
        return 0;
    case SIGALRM:
        execution->is_abandoned |= execution->has_timed_out;
        execution->has_timed_out = true;
        alarm(ENDING_TIMEOUT_SECONDS);
        number = SIGNAL_END_TREE;
        break;
    default:
        break;
    }
    execution->is_abandoned |= execution->operation.is_frozen;
    return execution->is_abandoned ? 0 : number;
}

/* What --env named when the sandbox started wins over what is merely inherited. */
static struct string_list with_inherited(const struct sandbox_state *state, struct string_list named)
{
    struct string_list inherited = environment_inherited();
    struct string_list variables = {0};

    for (size_t i = 0; i < inherited.count; i++) {
        struct slice entry = slice_of(inherited.items[i]);
        struct slice name = slice_cut(&entry, '=');
        if (!string_list_has(state->variable_names, arena_copy(name)))
            STRING_LIST_ADD(&variables, inherited.items[i]);
    }
    string_list_add_all(&variables, named.items);
    return variables;
}

static int conclude(const struct execution *execution, int status, struct error *error)
{
    const char *outcome = "was ended with all that it had started";

    if (execution->is_abandoned)
        outcome = execution->operation.is_frozen
                      ? "will be ended if the sandbox is resumed"
                      : "could not be ended: only taking the sandbox down will do that";
    if (execution->has_timed_out) {
        error_add(error, "the command ran out of time after %u s, and %s", execution->timeout, outcome);
        return EXIT_TIMED_OUT;
    }
    if (!execution->is_abandoned)
        return status;
    error_add(error, "the command will be ended if the sandbox is resumed");
    return EXIT_POSTERN_FAILED;
}

int execution_run(struct execution *execution, const struct sandbox_state *state, execution_backend *execute,
                  struct error *error)
{
    struct operation *operation = &execution->operation;
    struct string_list shown = execution->shown.count > 0 ? execution->shown : execution->command;

    if (!operation_begin(operation, state, OPERATION_EXEC, NULL, shown, error))
        return operation->is_blocked ? EXIT_CANNOT_RUN : EXIT_POSTERN_FAILED;
    execution->variables = with_inherited(state, execution->variables);
    execution->has_terminal =
        tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
    execution->signals = catch_signals();
    fcntl(operation->socket, F_SETOWN, getpid());
    fcntl(operation->socket, F_SETFL, O_ASYNC);
    kill(getpid(), SIGIO); /* for a notice that has come already */
    alarm(execution->timeout);

    int status = conclude(execution, execute(state, execution, error), error);

    alarm(0);
    if (execution->has_terminal)
        tcflush(STDIN_FILENO, TCIFLUSH); /* the terminal's replies to the sandbox are not for the shell */
    operation_end(operation, status, execution->has_timed_out);
    close(execution->signals);
    return status;
}
