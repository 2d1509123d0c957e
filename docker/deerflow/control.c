#include "docker/deerflow/control.h"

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

/* The socket appears once the sidecar listens. */
static int await_server(void)
{
    int fd;

    for (int i = 0; (fd = unix_socket_connect(CONTROL_SOCKET, SOCK_STREAM)) < 0 && i < START_POLLS; i++)
        poll(NULL, 0, POLL_MS);
    if (fd < 0)
        message("the sidecar does not answer: %s", strerror(errno));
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
    json_t *answer = json_loadb(line.data, line.length, 0, NULL);
    int status = answer ? (int)json_number_at(answer, "status") : EXIT_FAILURE;

    if (json_object_get(answer, "output"))
        printf("%s\n", json_text(answer, "output"));
    else if (status != EXIT_SUCCESS && fd >= 0)
        message("%s", answer ? json_text(answer, "error") : "the sidecar did not take the call");
    json_decref(answer);
    lines_free(&input);
    return status;
}

/* DeerFlow installs its script with `python -c`, which stands for the start here. The script is never run. */
static int take_script(void)
{
    char bytes[4096];

    while (read(STDIN_FILENO, bytes, sizeof bytes) > 0)
        continue;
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
