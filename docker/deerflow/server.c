#include "docker/deerflow/server.h"

#include "base/json.h"
#include "docker/deerflow/calls.h"
#include "docker/deerflow/cards.h"
#include "docker/deerflow/control.h"
#include "docker/deerflow/setup.h"
#include "net/unix_socket.h"
#include "program/message.h"
#include "system/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define CALLER_TIMEOUT_MS 1000
#define FIRST_CALL_TIMEOUT_MS 15000

static void take_call(struct channel_link *link, int listener)
{
    struct lines input = {.limit = CONTROL_LINE_MAX};
    int caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct slice line = caller < 0 ? slice_of("") : lines_await(&input, caller, CALLER_TIMEOUT_MS);
    json_t *words = json_parse(line, 0);

    /* The caller tells of an answer that does not arrive. Here, a message would land in the audit log. */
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
    struct pollfd sources[] = {{signals, POLLIN}, {link->sidecar.fd, POLLIN}, {listener, POLLIN}};

    if (listener < 0) {
        message("cannot listen at " CONTROL_SOCKET ": %s. The container needs a writable /tmp",
                strerror(errno));
        return false;
    }
    while (poll(sources, COUNT_OF(sources), cards_withdraw_stale(link)) >= 0 && !sources[0].revents) {
        if (sources[1].revents && sidecar_link_advance(&link->sidecar) != SIDECAR_LINK_OPEN)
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
    int signals = process_catch_signals((const int[]){SIGTERM, SIGINT, 0});

    /* The container's output goes with it, so it stays for DeerFlow's first call, which tells the mistake. */
    if (!setup) {
        poll(&(struct pollfd){signals, POLLIN}, 1, FIRST_CALL_TIMEOUT_MS);
        return EXIT_USAGE;
    }
    struct error error = {0};
    bool was_stopped = link_start(&link, setup, &error) && serve(&link, signals);
    message_error(&error);
    int status = sidecar_link_end(&link.sidecar).status;
    return was_stopped || status != EXIT_SUCCESS ? status : EXIT_FAILURE;
}
