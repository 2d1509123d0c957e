#include "docker/execute.h"

#include "base/exit_status.h"
#include "docker/layout.h"
#include "init/protocol.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

/* A command in a container. The engine passes no signal on to it, and lets it outlive `docker exec`. */
struct contained {
    struct engine engine;
    const char *workload;
    struct random_id token;
};

/* False if the container is paused. */
static void send_signal(const struct contained *inside, int number)
{
    engine_run(&inside->engine, ENGINE_COMMAND("exec", inside->workload, INIT_PATH, "signal",
                                               inside->token.text, arena_format("%d", number)));
}

static struct child start_exec(const struct contained *inside, const struct execution *execution)
{
    const int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};

    /* The keys that detach cannot be turned off, and the usual Ctrl-P is a shell's "previous line". */
    struct string_list argv =
        ENGINE_COMMAND("exec", "--interactive", "--detach-keys=ctrl-^,ctrl-],ctrl-^,ctrl-],ctrl-^");
    if (execution->has_terminal)
        STRING_LIST_ADD(&argv, "--tty");
    engine_name_variables(&argv, execution->variables);
    STRING_LIST_ADD(&argv, inside->workload, INIT_PATH, "command", inside->token.text,
                    arena_format("%" PRIu64, execution->operation.number));
    string_list_add_all(&argv, execution->command.items);
    struct child_plan plan = {.argv = argv,
                              .fds = fds,
                              .fd_count = COUNT_OF(fds),
                              .shares_terminal = execution->has_terminal,
                              .dies_with_us = true};
    return engine_spawn(&inside->engine, plan, execution->variables);
}

int execute_in_docker(const struct sandbox_state *state, struct execution *execution, struct error *error)
{
    struct contained inside = {.workload = layout_name(state->name, state->instance, "workload"),
                               .token = random_id()};

    if (!engine_find(&inside.engine, state->engine, error))
        return EXIT_POSTERN_FAILED;
    struct termios modes;
    bool has_modes = execution->has_terminal && tcgetattr(STDIN_FILENO, &modes) == 0;

    struct child child = start_exec(&inside, execution);

    while (!child_has_ended(&child) && !execution->is_abandoned) {
        int number = execution_next_signal(execution);
        if (number && number != SIGWINCH)
            send_signal(&inside, number);
    }
    int status = child_finish(&child, 0).status;
    if (execution->is_abandoned && has_modes)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &modes); /* which `docker` had no time to do */

    /* These may be the fate of `docker` or of the watcher, and the engine does not tell them from the
     * command's. */
    execution->is_lost = status == EXIT_SIGNAL_BASE + SIGKILL || status == EXIT_SIGNAL_BASE + SIGPIPE;
    return execution->is_abandoned ? EXIT_POSTERN_FAILED : status;
}
