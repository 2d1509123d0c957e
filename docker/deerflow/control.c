#include "docker/deerflow/control.h"

#include "base/json.h"
#include "docker/deerflow/setup.h"
#include "net/unix_socket.h"
#include "program/message.h"
#include "system/lines.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define SCRIPT "/tmp/deerflow-network-proxy.py"

/* DeerFlow waits 15 s for the start, and 10 s for a call. */
#define START_POLLS 2000
#define POLL_MS 5
#define ANSWER_TIMEOUT_MS 9000
#define SCRIPT_TIMEOUT_MS 10000

/* The socket appears once the sidecar listens. */
static int await_server(void)
{
    int fd;

    for (int i = 0; (fd = unix_socket_connect(CONTROL_SOCKET, SOCK_STREAM)) < 0 && i < START_POLLS; i++)
        poll(NULL, 0, POLL_MS);
    if (fd < 0)
        message("waited %d s for the sidecar to listen: %s", START_POLLS * POLL_MS / 1000, strerror(errno));
    return fd;
}

static int call(char **arguments)
{
    struct lines input = {.limit = CONTROL_LINE_MAX};
    json_t *words = json_array();
    int fd = await_server();

    for (; *arguments; arguments++)
        json_array_append_new(words, json_string_nocheck(*arguments));
    struct slice line =
        lines_send_json(fd, words, 0) ? lines_await(&input, fd, ANSWER_TIMEOUT_MS) : slice_of("");
    json_t *answer = json_parse(line, 0);
    int status = answer ? (int)json_number_at(answer, "status") : EXIT_FAILURE;

    if (json_object_get(answer, "output") && (puts(json_text(answer, "output")) < 0 || fflush(stdout) != 0)) {
        message("cannot write the answer: %s", strerror(errno));
        status = EXIT_FAILURE;
    } else if (status != EXIT_SUCCESS && answer) {
        message("%s", json_text(answer, "error"));
    } else if (status != EXIT_SUCCESS && fd >= 0) {
        message("the sidecar has not answered the call within %d s", ANSWER_TIMEOUT_MS / 1000);
    }
    json_decref(answer);
    lines_free(&input);
    return status;
}

static bool skip_input(void)
{
    char bytes[4096];

    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, SCRIPT_TIMEOUT_MS) > 0) {
        if (read(STDIN_FILENO, bytes, sizeof bytes) <= 0)
            return true;
    }
    message("waited %d s for the end of DeerFlow's script on standard input", SCRIPT_TIMEOUT_MS / 1000);
    return false;
}

/* DeerFlow installs its script with `python -c`, which stands for the start here. The script is never run. */
static int take_script(void)
{
    if (!skip_input())
        return EXIT_FAILURE;
    json_t *setup = setup_from_environment("deny"); /* as the server does, to say what it has met */

    if (!setup)
        return EXIT_USAGE;
    json_decref(setup);
    return await_server() >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int control_main(char **arguments)
{
    if (arguments[0] && strcmp(arguments[0], SCRIPT) == 0)
        return call(arguments + 1);
    if (arguments[0] && strcmp(arguments[0], "-c") == 0 && arguments[1] && !arguments[2])
        return take_script();
    message("this is not Python: it takes only DeerFlow's calls of " SCRIPT);
    return EXIT_USAGE;
}
