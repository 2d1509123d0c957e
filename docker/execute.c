#include "docker/execute.h"

#include "base/exit_status.h"
#include "docker/layout.h"
#include "init/protocol.h"
#include "sandbox/terminal/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

/* A command in a container. The engine passes no signal on to it, and lets it outlive `docker exec`. */
struct contained {
    struct engine engine;
    const char *workload;
    struct random_id token;
    struct child client; /* `docker exec` */
};

/* `docker` tells the engine of its terminal's size. A paused container gets nothing. */
static void send_signal(void *context, int number)
{
    const struct contained *inside = context;
    struct arena_mark mark = arena_mark();

    if (number != SIGWINCH)
        engine_run(&inside->engine, ENGINE_COMMAND("exec", inside->workload, INIT_PATH, "signal",
                                                   inside->token.text, arena_format("%d", number)));
    else if (inside->client.pid > 0)
        kill(inside->client.pid, SIGWINCH);
    arena_release(mark);
}

static bool has_ended(void *inside)
{
    return child_has_ended(&((struct contained *)inside)->client);
}

/* `docker` gets a terminal of its own, so that Postern sees the keys and the screen. Early keys are not
 * echoed. */
static bool open_terminal(struct streams *streams, int theirs[STREAM_COUNT])
{
    struct winsize size = {0};
    struct termios modes;
    int master;

    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    if (tcgetattr(STDIN_FILENO, &modes) != 0)
        return false;
    cfmakeraw(&modes);
    modes.c_oflag |= OPOST;
    if (openpty(&master, &theirs[0], NULL, &modes, &size) != 0)
        return false;
    theirs[1] = dup(theirs[0]);
    theirs[2] = dup(theirs[0]);
    streams_open_terminal(streams, master);
    return true;
}

static struct child start_exec(const struct contained *inside, const struct execution *execution,
                               const int fds[STREAM_COUNT])
{

    /* The keys that detach cannot be turned off, and the usual Ctrl-P is a shell's "previous line". */
    struct string_list argv =
        ENGINE_COMMAND("exec", "--interactive", "--detach-keys=ctrl-^,ctrl-],ctrl-^,ctrl-],ctrl-^");
    if (execution->has_terminal)
        STRING_LIST_ADD(&argv, "--tty");
    engine_name_variables(&argv, execution->variables);
    STRING_LIST_ADD(&argv, inside->workload, INIT_PATH, "command", inside->token.text,
                    arena_format("%" PRIu64, execution->operation.number));
    string_list_add_all(&argv, execution->command.items);
    struct child_plan plan = {.argv = argv, .fds = fds, .fd_count = STREAM_COUNT, .dies_with_us = true};
    return engine_spawn(&inside->engine, plan, execution->variables);
}

int execute_in_docker(const struct sandbox_state *state, struct execution *execution, struct error *error)
{
    struct contained inside = {.workload = layout_name(state->name, state->instance, "workload"),
                               .token = random_id()};

    if (!engine_find(&inside.engine, state->engine, error))
        return EXIT_POSTERN_FAILED;
    struct streams *streams = arena_alloc(sizeof *streams);
    int fds[STREAM_COUNT];

    if (!(execution->has_terminal ? open_terminal(streams, fds) : streams_open_pipes(streams, fds))) {
        error_add(error, "cannot make the command's streams: %s", strerror(errno));
        return EXIT_POSTERN_FAILED;
    }
    inside.client = start_exec(&inside, execution, fds);
    for (int i = 0; i < STREAM_COUNT; i++)
        close(fds[i]);
    bool is_output_whole = attachment_run(
        execution, streams, (struct attachment_peer){&inside, -1, has_ended, send_signal}, error);
    int status = child_finish(&inside.client, 0).status;

    /* These may be the fate of `docker` or of the watcher, and the engine does not tell them from the
     * command's. */
    execution->is_lost = status == EXIT_SIGNAL_BASE + SIGKILL || status == EXIT_SIGNAL_BASE + SIGPIPE;
    return execution->is_abandoned || !is_output_whole ? EXIT_POSTERN_FAILED : status;
}
