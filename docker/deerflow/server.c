#include "docker/deerflow/server.h"

#include "common/message.h"
#include "common/unix_socket.h"
#include "docker/deerflow/calls.h"
#include "docker/deerflow/control.h"
#include "docker/deerflow/setup.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define CALLER_PATIENCE_MS 1000

static void take_call(struct channel_link *link, int listener)
{
    struct lines input = {.limit = CONTROL_LINE_MAX};
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct slice line = caller < 0 ? slice_of("") : lines_await(&input, caller, CALLER_PATIENCE_MS);
    json_t *words = json_loadb(line.data, line.length, 0, NULL);

    lines_send_json(caller, calls_answer(link, words), MSG_DONTWAIT);
    json_decref(words);
    lines_free(&input);
    close(caller);
}

/* Returns whether a signal ended it. */
static bool serve(struct channel_link *link, int signals)
{
    unlink(CONTROL_SOCKET);
    int listener = unix_socket_listen(CONTROL_SOCKET, SOCK_STREAM | SOCK_NONBLOCK);
    struct pollfd sources[] = {{signals, POLLIN}, {link->fd, POLLIN}, {listener, POLLIN}};

    if (listener < 0) {
        message("cannot listen at " CONTROL_SOCKET ": %s. The container needs a writable /tmp",
                strerror(errno));
        return false;
    }
    while (poll(sources, COUNT_OF(sources), -1) > 0 && !sources[0].revents) {
        if (sources[1].revents && !link_advance(link))
            break;
        if (sources[2].revents)
            take_call(link, listener);
    }
    return sources[0].revents;
}

int server_run(const char *ech)
{
    static struct channel_link link;
    json_t *setup = setup_from_environment(ech);
    sigset_t endings;

    if (!setup)
        return EXIT_USAGE;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    bool was_stopped = link_start(&link, setup) && serve(&link, signalfd(-1, &endings, SFD_CLOEXEC));
    int status = link_end(&link);
    return was_stopped || status != EXIT_SUCCESS ? status : EXIT_FAILURE;
}
