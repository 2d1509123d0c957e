#include "docker/execute.h"

#include "base/exit_status.h"
#include "docker/client_process.h"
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

/* A command in a container. The engine passes no signal on to it, and lets it outlive its client. */
struct contained {
    struct engine engine;
    const char *workload;

    struct random_id token;
    struct child client;
};

/* The client tells the engine of its terminal's size. A paused container gets nothing. */
static void send_signal(void *context, int number)
{
    const struct contained *inside = context;
    struct arena_mark mark = arena_mark();

    if (number != SIGWINCH) {
        json_t *settings = json_pack("{s[ssss]}", "Cmd", INIT_PATH, "signal", inside->token.text,
                                     arena_format("%d", number));
        struct child sender =
            client_process_execute(&inside->engine, inside->workload, settings,
                                   (const int[]){CHILD_NOTHING, CHILD_NOTHING, CHILD_NOTHING}, NULL);

        child_finish(&sender, ENGINE_TIMEOUT_MS);
    } else if (inside->client.pid > 0) {
        kill(inside->client.pid, SIGWINCH);
    }
    arena_release(mark);
}

static bool has_ended(void *inside)
{
    return child_has_ended(&((struct contained *)inside)->client);
}

/* The client gets a terminal of its own, so that Postern sees the keys and the screen. Early keys are not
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
    struct string_list command = {0};
    struct winsize size;

    STRING_LIST_ADD(&command, INIT_PATH, "command", inside->token.text,
                    arena_format("%" PRIu64, execution->operation.number));
    string_list_add_all(&command, execution->command.items);
    json_t *settings =
        json_pack("{so so sb}", "Cmd", engine_texts(command), "Env",
                  engine_texts(layout_hide_variables(execution->variables)), "Tty", execution->has_terminal);

    if (execution->has_terminal && ioctl(fds[0], TIOCGWINSZ, &size) == 0)
        json_object_set_new(settings, "ConsoleSize", json_pack("[ii]", size.ws_row, size.ws_col));
    return client_process_execute(&inside->engine, inside->workload, settings, fds,
                                  arena_format(INIT_UNREAD_INPUT_MARK "%s", inside->token.text));
}

int execute_in_docker(const struct sandbox_state *state, struct execution *execution, struct error *error)
{
    struct contained inside = {.engine = engine_of(state->engine),
                               .workload = layout_name(state->name, state->instance, "workload"),

                               .token = random_id()};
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

    /* These may be the fate of the client or of the watcher, and the engine does not tell them from the
     * command's. */
    execution->is_lost = status == EXIT_SIGNAL_BASE + SIGKILL || status == EXIT_SIGNAL_BASE + SIGPIPE;
    return execution->is_abandoned || !is_output_whole ? EXIT_POSTERN_FAILED : status;
}
