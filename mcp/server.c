#include "mcp/server.h"

#include "mcp/rpc.h"
#include "mcp/tools.h"
#include "program/message.h"
#include "sandbox/files/files.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS_MAX 32

struct running_call {
    pid_t pid;
    json_t *id; /* NULL once it is cancelled */
    int reply;  /* a file in memory, which the process fills */
};

struct mcp_server {
    struct mcp_sandbox *sandbox;
    struct lines input;
    bool is_in_long_line;
    struct running_call calls[CALLS_MAX];
    size_t call_count;
};

static bool write_reply(int file, json_t *reply)
{
    char *text = json_dumps(reply, JSON_COMPACT);
    bool is_written = text && dprintf(file, "%s\n", text) > 0;

    free(text);
    json_decref(reply);
    return is_written;
}

/* Takes over the file. A client that has gone shows in the next poll. */
static void pass_on(int file)
{
    bool is_sent = lseek(file, 0, SEEK_SET) == 0 && files_copy(file, STDOUT_FILENO, UINT64_MAX);

    (void)is_sent;
    close(file);
}

static void send_reply(json_t *reply)
{
    int file = memfd_create("reply", MFD_CLOEXEC);

    write_reply(file, reply);
    pass_on(file);
}

static void send_failure(json_t *id, const char *words)
{
    send_reply(rpc_reply(id, rpc_text_result(true, json_string(words))));
}

/*
 * It keeps none of the server's descriptors: not the client's streams, nor the socket that keeps the sandbox
 * up.
 */
static _Noreturn void run_call(const struct mcp_sandbox *sandbox, const struct rpc *rpc, int reply)
{
    static tool_function *const functions[TOOL_COUNT] = {run_tool_call, file_tools_read, file_tools_write,
                                                         file_tools_list};
    int nothing = open("/dev/null", O_RDONLY);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(reply, STDOUT_FILENO) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    json_t *result = functions[rpc->tool](sandbox->launch.state, rpc->arguments);
    if (sandbox->has_restarted)
        json_array_append_new(json_object_get(result, "content"),
                              json_pack("{ss ss}", "type", "text", "text",
                                        "[The sandbox was idle, and has started afresh. Only its workspace "
                                        "and mounts have kept their files.]"));
    _exit(write_reply(STDOUT_FILENO, rpc_reply(rpc->id, result)) ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* The model gets the cause. The details, such as the values that differ, go to the operator alone. */
static bool enter_sandbox(struct mcp_server *server, const struct rpc *rpc)
{
    struct error error = {0};

    if (mcp_sandbox_enter(server->sandbox, &error))
        return true;
    send_failure(rpc->id, error_cause(&error).text);
    message_error(&error);
    return false;
}

static void begin_call(struct mcp_server *server, const struct rpc *rpc)
{
    if (server->call_count == CALLS_MAX) {
        send_failure(rpc->id, "32 calls are running already: wait for one to end");
        return;
    }
    if (!enter_sandbox(server, rpc))
        return;
    int reply = memfd_create("reply", MFD_CLOEXEC);
    pid_t pid = reply >= 0 ? fork() : -1;

    if (pid == 0)
        run_call(server->sandbox, rpc, reply);
    if (pid < 0) {
        send_failure(rpc->id, "the server cannot start a process");
        close(reply);
        return;
    }
    server->sandbox->has_restarted = false;
    server->calls[server->call_count++] = (struct running_call){pid, json_incref(rpc->id), reply};
}

/* A command ends with the process that runs it. */
static void cancel(struct running_call *call)
{
    kill(call->pid, SIGKILL);
    json_decref(call->id);
    call->id = NULL;
}

static void finish_calls(struct mcp_server *server, int wait_flags)
{
    for (size_t i = server->call_count; i-- > 0;) {
        struct running_call *call = &server->calls[i];
        int status = 0;
        if (waitpid(call->pid, &status, wait_flags) == 0)
            continue;
        if (call->id && status == 0) {
            pass_on(call->reply);
        } else {
            if (call->id)
                send_failure(call->id, "the call's process has failed");
            close(call->reply);
        }
        json_decref(call->id);
        *call = server->calls[--server->call_count];
    }
}

static void take_line(struct mcp_server *server, struct slice line)
{
    struct rpc rpc = rpc_read(line);

    if (rpc.kind == RPC_ANSWERED)
        send_reply(rpc.reply);
    if (rpc.kind == RPC_CALL)
        begin_call(server, &rpc);
    for (size_t i = 0; rpc.kind == RPC_CANCEL && i < server->call_count; i++) {
        if (json_equal(server->calls[i].id, rpc.id))
            cancel(&server->calls[i]);
    }
    json_decref(rpc.parsed);
}

/* Returns whether there may be more. */
static bool take_input(struct mcp_server *server)
{
    struct lines *input = &server->input;
    ssize_t count = lines_fill(input, STDIN_FILENO);
    bool goes_on = count > 0 || (count < 0 && (errno == EAGAIN || errno == EMSGSIZE));

    if (count < 0 && errno == EMSGSIZE) {
        if (!server->is_in_long_line)
            send_reply(rpc_refuse_long_line());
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

static int catch_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    return process_catch_signals((const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0});
}

/* After the input has ended, calls still get their answers for as long as someone reads. */
bool mcp_server_run(struct mcp_sandbox *sandbox)
{
    struct mcp_server server = {sandbox, {RPC_LINE_MAX}};
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {catch_signals(), POLLIN}, {STDOUT_FILENO, 0}};
    struct signalfd_siginfo caught = {.ssi_signo = SIGCHLD};

    if (sources[1].fd < 0)
        return false;
    while ((sources[0].fd >= 0 || server.call_count > 0) && caught.ssi_signo == SIGCHLD &&
           !sources[2].revents) {
        poll(sources, COUNT_OF(sources), -1);
        if (sources[1].revents && read(sources[1].fd, &caught, sizeof caught) > 0)
            finish_calls(&server, WNOHANG);
        if (sources[0].revents && !take_input(&server))
            sources[0].fd = -1;
    }
    for (size_t i = 0; i < server.call_count; i++)
        cancel(&server.calls[i]);
    finish_calls(&server, 0);
    lines_free(&server.input);
    return true;
}
