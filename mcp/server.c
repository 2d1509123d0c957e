#include "mcp/server.h"

#include "mcp/calls.h"
#include "program/message.h"
#include "system/lines.h"
#include "system/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct mcp_server {
    struct lines input;
    bool is_in_long_line;
    struct rpc_session session;
    struct mcp_calls calls;
    struct outbox outbox;
};

static void take_message(struct mcp_server *server, const struct rpc *rpc, struct outbox_replies *replies)
{
    if (rpc->notification)
        outbox_send(&server->outbox, rpc->notification);
    if (rpc->kind == RPC_ANSWERED)
        outbox_replies_add(replies, rpc->reply);
    if (rpc->kind == RPC_CALL)
        mcp_calls_begin(&server->calls, rpc, replies);
    if (rpc->kind == RPC_CANCEL)
        mcp_calls_cancel(&server->calls, rpc->id);
}

static void take_line(struct mcp_server *server, struct slice text)
{
    struct rpc_line line = rpc_split(&server->session, text);
    struct outbox_replies *replies = outbox_replies_new(&server->outbox, line.is_batch);

    if (line.refusal)
        outbox_replies_add(replies, line.refusal);
    for (size_t i = 0; i < json_array_size(line.messages) && !server->outbox.is_closed; i++) {
        struct rpc rpc = rpc_read(&server->session, json_array_get(line.messages, i), line.is_batch);
        take_message(server, &rpc, replies);
    }
    outbox_replies_release(replies);
    json_decref(line.messages);
}

/* Returns whether there may be more. */
static bool take_input(struct mcp_server *server)
{
    struct lines *input = &server->input;
    ssize_t count = lines_fill(input, STDIN_FILENO);
    bool goes_on = count > 0 || (count < 0 && (errno == EAGAIN || errno == EMSGSIZE));

    if (count < 0 && errno == EMSGSIZE) {
        if (!server->is_in_long_line)
            outbox_send(&server->outbox, rpc_refuse_long_line());
        server->is_in_long_line = true;
        lines_drop(input, lines_held(input));
    }
    for (struct slice line; (line = goes_on ? lines_peek(input) : lines_held(input)).length > 0;
         lines_drop(input, line)) {
        if (!server->is_in_long_line)
            take_line(server, line);
        server->is_in_long_line = false;
    }
    return goes_on;
}

/* After the input has ended, calls still get their answers for as long as someone reads. */
static void serve(struct mcp_server *server, int children)
{
    enum {
        INPUT,
        CHILDREN,
        INTERRUPTION,
        OUTPUT
    };
    struct pollfd sources[] = {[INPUT] = {STDIN_FILENO, POLLIN},
                               [CHILDREN] = {children, POLLIN},
                               [INTERRUPTION] = {server->outbox.interruption, POLLIN},
                               [OUTPUT] = {STDOUT_FILENO, 0}};
    struct signalfd_siginfo caught;

    for (int wait = -1; !server->outbox.is_closed && (sources[INPUT].fd >= 0 || wait >= 0);
         wait = mcp_calls_keep_time(&server->calls)) {
        poll(sources, COUNT_OF(sources), wait);
        if (sources[INTERRUPTION].revents || sources[OUTPUT].revents)
            return;
        if (sources[CHILDREN].revents && read(children, &caught, sizeof caught) > 0)
            mcp_calls_collect(&server->calls);
        if (sources[INPUT].revents && !take_input(server))
            sources[INPUT].fd = -1;
    }
}

bool mcp_server_run(struct mcp_sandbox *sandbox)
{
    struct mcp_server server = {.input.limit = RPC_LINE_MAX, .calls.sandbox = sandbox};
    int children = process_catch_signals((const int[]){SIGCHLD, 0});

    signal(SIGPIPE, SIG_IGN);
    server.outbox.interruption = process_catch_signals((const int[]){SIGTERM, SIGINT, SIGHUP, 0});
    if (children < 0 || server.outbox.interruption < 0) {
        message("cannot catch signals: %s", strerror(errno));
        return false;
    }
    serve(&server, children);
    server.outbox.is_closed = true;
    mcp_calls_end(&server.calls);
    lines_free(&server.input);
    return !server.outbox.has_failed;
}
