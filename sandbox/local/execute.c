#include "sandbox/local/execute.h"

#include "base/notice.h"
#include "init/protocol.h"
#include "sandbox/control/control_client.h"
#include "sandbox/local/strings_file.h"
#include "sandbox/local/view.h"
#include "sandbox/terminal/attachment.h"
#include "system/child.h"
#include "system/packet.h"
#include "system/path.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool send_request(int watcher, const struct execution *execution, struct streams *streams,
                         struct error *error)
{
    struct command_request request = {.number = execution->operation.number,
                                      .wants_terminal = execution->has_terminal};
    int fds[1 + STREAM_COUNT] = {strings_file_make(execution->variables, execution->command)};
    size_t count = request.wants_terminal ? 1 : COUNT_OF(fds);
    int master = -1;

    if (request.wants_terminal)
        ioctl(STDIN_FILENO, TIOCGWINSZ, &request.size);
    else if (!streams_open_pipes(streams, &fds[1]))
        return error_add(error, "cannot make the command's pipes: %s", packet_explain(errno));
    bool is_sent = packet_send(watcher, &request, sizeof request, fds, count);
    if (!is_sent && errno != EPIPE)
        error_add(error, "cannot send the command to the sandbox: %s", packet_explain(errno));
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    if (is_sent && request.wants_terminal &&
        poll(&(struct pollfd){watcher, POLLIN}, 1, CONTROL_ANSWER_TIMEOUT_MS) > 0)
        packet_receive(watcher, &(char){0}, 1, &master, 1);
    if (master >= 0)
        streams_open_terminal(streams, master);
    return is_sent && request.wants_terminal == (master >= 0);
}

static bool has_answered(void *watcher)
{
    return poll(&(struct pollfd){*(int *)watcher, POLLIN}, 1, 0) > 0;
}

/* The kernel tells the command of its terminal's size. */
static void send_signal(void *watcher, int number)
{
    if (number != SIGWINCH)
        send(*(int *)watcher, &number, sizeof number, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool await_result(int watcher, struct execution *execution, struct streams *streams,
                         struct command_result *result, struct error *error)
{
    bool is_output_whole = attachment_run(
        execution, streams, (struct attachment_peer){&watcher, watcher, has_answered, send_signal}, error);

    if (execution->is_abandoned)
        return true;

    /* A signal that the watcher never read shows as one reset, in front of its answer. */
    ssize_t count = recv(watcher, result, sizeof *result, 0);
    if (count < 0 && errno == ECONNRESET)
        count = recv(watcher, result, sizeof *result, 0);
    if (!is_output_whole)
        result->status = EXIT_POSTERN_FAILED;
    return count == sizeof *result;
}

static void explain_hidden(const char *name, bool has_tools)
{
    const char *found = strchr(name, '/') ? path_real(name) : path_find_program(name);

    if (!found)
        return;
    const char *folder = path_parent(path_real(found) ? path_real(found) : found);
    if (has_tools || strchr(name, '/'))
        notice("the sandbox does not see %s, or its interpreter: try --mount %s:%s:ro", found, folder,
               folder);
    else
        notice("%s is not on the sandbox's PATH: add --tools, which brings the tools on yours, read-only",
               found);
}

/* A shell in the sandbox has said "not found", and only it knows of what. */
static void mention_hidden_folder(void)
{
    const char *folders = getenv("PATH");

    for (struct slice rest = slice_of(folders ? folders : ""); rest.length > 0;) {
        const char *folder = arena_copy(slice_cut(&rest, ':'));
        if (folder[0] == '/' && !view_is_system(folder) && path_real(folder)) {
            notice("if a command was not found: add --tools, which brings those on your PATH, such as in %s",
                   folder);
            return;
        }
    }
}

int execute_locally(const struct sandbox_state *state, struct execution *execution, struct error *error)
{
    struct streams *streams = arena_alloc(sizeof *streams);
    struct command_result result = {0};
    int watcher;
    int theirs;

    child_socket_pair(SOCK_SEQPACKET, &watcher, &theirs);
    json_t *entered = control_client_call(state, CONTROL_ENTER, NULL, theirs, error);

    close(theirs);
    bool has_ended = entered && send_request(watcher, execution, streams, error) &&
                     await_result(watcher, execution, streams, &result, error);

    close(watcher);
    execution->is_lost = !has_ended;
    if (!has_ended && !error_is_set(error))
        error_add(error, "the command could not start, or the process that watched it was killed. The "
                         "sandbox may be at its limit on processes or memory");
    json_decref(entered);
    if (!has_ended)
        return EXIT_POSTERN_FAILED;
    if (execution->is_for_a_model)
        return result.status;
    if (result.exec_error == ENOENT)
        explain_hidden(execution->command.items[0], state->has_tools);
    else if (result.status == EXIT_NOT_FOUND && !state->has_tools)
        mention_hidden_folder();
    return result.status;
}
