#include "sandbox/execution.h"

#include "base/exit_status.h"
#include "base/notice.h"
#include "git/mirror.h"
#include "init/protocol.h"
#include "sandbox/environment.h"
#include "sandbox/terminal/console.h"
#include "system/memory_kills.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* One that the caller ignores, as nohup has it do, is not passed on. On a terminal, Ctrl-Z is a key. */
static int catch_signals(bool has_terminal)
{
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP};
    static const int our_own[] = {SIGWINCH, SIGCHLD, SIGIO};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(our_own); i++)
        sigaddset(&set, our_own[i]);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        struct sigaction present;

        if (sigaction(passed_on[i], NULL, &present) == 0 && present.sa_handler != SIG_IGN)
            sigaddset(&set, passed_on[i]);
    }
    if (has_terminal)
        sigdelset(&set, SIGTSTP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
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

/* The backend's error is only a symptom if the supervisor knows why the command ended. */
static int conclude(const struct execution *execution, int status, struct error *error)
{
    const struct operation *operation = &execution->operation;
    const char *outcome =
        operation->is_frozen ? "none of it will run again" : "was ended with all that it had started";

    if (operation->memory_kills > 0)
        notice(MEMORY_KILL_WORDS);
    if (operation->has_timed_out) {
        error_clear(error);
        error_add(error, "the command ran out of time after %u s, and %s", execution->timeout, outcome);
        return EXIT_TIMED_OUT;
    }
    if (execution->is_abandoned) {
        error_add(error, "the command was ended%s",
                  operation->is_frozen ? ", and will not continue if the sandbox is resumed" : "");
        return EXIT_POSTERN_FAILED;
    }
    if (execution->is_lost && !operation->is_confirmed && status != EXIT_SIGNAL_BASE + SIGPIPE) {
        error_clear(error);
        error_add(error, "the sandbox ended before the command did");
        return EXIT_POSTERN_FAILED;
    }
    if (operation->killed > 0 && status != EXIT_SIGNAL_BASE + SIGPIPE) {
        error_clear(error);
        notice("the command or its watcher was killed, so its remaining processes were killed too");
    }
    return status;
}

static void tell_of_writes(const struct execution *execution)
{
    for (size_t i = 0; i < execution->stopped_writes.explanations.count; i++)
        notice("a write was stopped: %s", execution->stopped_writes.explanations.items[i]);
    if (execution->operation.vanishing.count > 0)
        notice("this is outside the workspace, and so ends with the sandbox: %s. To keep such files, use "
               "--mount, or for the home folder --home",
               string_list_join(execution->operation.vanishing, ", "));
}

/* So that a script's next step, on either side, finds what its last one did. */
static void sync_git(const struct execution *execution)
{
    git_mirror_sync(execution->state->instance, 0);
    struct string_list notes = execution->is_for_a_model ? (struct string_list){0}
                                                         : git_mirror_take_notes(execution->state->instance);
    for (size_t i = 0; i < notes.count; i++)
        notice("%s", notes.items[i]);
}

int execution_run(struct execution *execution, const struct sandbox_state *state, execution_backend *execute,
                  struct error *error)
{
    struct operation *operation = &execution->operation;
    struct string_list shown = execution->shown.count > 0 ? execution->shown : execution->command;

    struct operation_request request = {.name = OPERATION_EXEC,
                                        .subject = shown,
                                        .variables = execution->variables,
                                        .timeout = execution->timeout,
                                        .has_terminal = console_is_available()};

    if (!operation_begin(operation, state, request, error))
        return operation->is_blocked ? EXIT_CANNOT_RUN : EXIT_POSTERN_FAILED;
    execution->variables = with_inherited(state, execution->variables);
    if (execution->folder)
        STRING_LIST_ADD(&execution->variables,
                        arena_format(COMMAND_FOLDER_VARIABLE "=%s", execution->folder));
    execution->state = state;
    execution->has_terminal = request.has_terminal;
    execution->stopped_writes.table = &state->mount_table;
    if (!execution->ends_the_sandbox)
        sync_git(execution);
    execution->signals = catch_signals(execution->has_terminal);
    fcntl(operation->socket, F_SETOWN, getpid());
    fcntl(operation->socket, F_SETFL, O_ASYNC);
    kill(getpid(), SIGIO); /* for a notice that has come already */
    int status = execute(state, execution, error);
    execution->is_lost |= operation_is_cut_short(operation);
    operation_end(operation, status,
                  execution->is_abandoned ? OPERATION_ABANDONED
                  : execution->is_lost    ? OPERATION_LOST
                                          : OPERATION_FINISHED);
    close(execution->signals);
    if (!execution->ends_the_sandbox)
        sync_git(execution);
    tell_of_writes(execution);
    return conclude(execution, status, error);
}
