#include "mcp/calls.h"

#include "base/clock.h"
#include "mcp/tools.h"
#include "program/message.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_MS 2000
#define GRACE_SECONDS \
    120 /* beyond a command's timeout; the tools' own deadlines name a cause, so they come first */

static json_t *failure(const char *words)
{
    return rpc_text_result(true, json_string(words));
}

/*
 * It keeps none of the server's descriptors: not the client's streams, nor the socket that keeps the sandbox
 * up.
 */
static _Noreturn void run_call(const struct mcp_sandbox *sandbox, const struct rpc *rpc, int file)
{
    static tool_function *const functions[TOOL_COUNT] = {run_tool_call, file_tools_read, file_tools_write,
                                                         file_tools_list};
    int nothing = open("/dev/null", O_RDONLY);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(file, STDOUT_FILENO) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    json_t *result = functions[rpc->tool](sandbox->launch.state, rpc->arguments);
    if (sandbox->has_restarted)
        json_array_append_new(json_object_get(result, "content"),
                              json_pack("{ss ss}", "type", "text", "text",
                                        "[The sandbox was idle, and has started afresh. Only its workspace "
                                        "and mounts have kept their files.]"));
    char *text = json_dumps(result, JSON_COMPACT);
    _exit(text && write(STDOUT_FILENO, text, strlen(text)) == (ssize_t)strlen(text) ? EXIT_SUCCESS
                                                                                    : EXIT_FAILURE);
}

/* Returns the call's result if it cannot start. */
static json_t *start(struct mcp_calls *calls, struct mcp_call *call)
{
    struct error error = {0};

    if (calls->count == MCP_CALLS_MAX)
        return failure("32 calls are running already: wait for one to end");
    /* The model gets the cause. The details, such as the values that differ, go to the operator alone. */
    if (!mcp_sandbox_enter(calls->sandbox, &error)) {
        json_t *result = failure(error_cause(&error).text);
        message_error(&error);
        return result;
    }
    call->result = memfd_create("result", MFD_CLOEXEC);
    call->pid = call->result >= 0 ? fork() : -1;
    if (call->pid == 0)
        run_call(calls->sandbox, &call->rpc, call->result);
    if (call->pid > 0)
        return NULL;
    if (call->result >= 0)
        close(call->result);
    return failure("the server cannot start a process");
}

void mcp_calls_begin(struct mcp_calls *calls, const struct rpc *rpc, struct outbox_replies *replies)
{
    struct mcp_call call = {*rpc, replies, .started_at = clock_ms(CLOCK_MONOTONIC)};
    json_t *result = start(calls, &call);

    if (result) {
        outbox_replies_add(replies, rpc_reply(rpc, result));
        return;
    }
    uint64_t seconds =
        rpc->tool == TOOL_RUN ? run_tool_timeout(calls->sandbox->launch.state, rpc->arguments) : 0;
    call.deadline = clock_ms(CLOCK_MONOTONIC) + 1000 * (seconds + GRACE_SECONDS);
    call.progress_at = rpc->progress_token ? call.started_at + PROGRESS_INTERVAL_MS : UINT64_MAX;
    call.rpc.arguments = NULL;
    json_incref(rpc->id);
    json_incref(rpc->progress_token);
    replies->references++;
    calls->sandbox->has_restarted = false;
    calls->items[calls->count++] = call;
}

/* Takes over the result. With NULL there is no reply. */
static void settle(struct mcp_call *call, json_t *result)
{
    if (result)
        outbox_replies_add(call->replies, rpc_reply(&call->rpc, result));
    outbox_replies_release(call->replies);
    call->replies = NULL;
}

/* A command ends with the process that runs it. */
static void cut_short(struct mcp_call *call, json_t *result)
{
    kill(call->pid, SIGKILL);
    settle(call, result);
}

void mcp_calls_cancel(struct mcp_calls *calls, const json_t *id)
{
    for (struct mcp_call *call = calls->items; call < calls->items + calls->count; call++) {
        if (call->replies && json_equal(call->rpc.id, id))
            cut_short(call, NULL);
    }
}

static json_t *read_result(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    void *text = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;

    if (text == MAP_FAILED)
        return NULL;
    json_t *result = json_loadb(text, (size_t)size, JSON_ALLOW_NUL, NULL);
    munmap(text, (size_t)size);
    return result;
}

static void forget(struct mcp_calls *calls, struct mcp_call *call)
{
    close(call->result);
    json_decref(call->rpc.id);
    json_decref(call->rpc.progress_token);
    *call = calls->items[--calls->count];
}

void mcp_calls_collect(struct mcp_calls *calls)
{
    for (size_t i = calls->count; i-- > 0;) {
        struct mcp_call *call = &calls->items[i];
        int status = 0;

        if (waitpid(call->pid, &status, WNOHANG) == 0)
            continue;
        if (call->replies) {
            json_t *result = status == 0 ? read_result(call->result) : NULL;
            settle(call, result ? result : failure("the call's process has failed"));
        }
        forget(calls, call);
    }
}

int mcp_calls_keep_time(struct mcp_calls *calls)
{
    uint64_t now = clock_ms(CLOCK_MONOTONIC);
    bool has_waiting = false;

    for (struct mcp_call *call = calls->items; call < calls->items + calls->count; call++) {
        uint64_t seconds = (now - call->started_at) / 1000;

        if (call->replies && now >= call->deadline) {
            cut_short(call,
                      rpc_text_result(true, json_sprintf("waited %llu s for the sandbox to finish the call",
                                                         (unsigned long long)seconds)));
        } else if (call->replies && now >= call->progress_at) {
            outbox_offer(call->replies->outbox, rpc_progress(&call->rpc, seconds));
            call->progress_at = now + PROGRESS_INTERVAL_MS;
        }
        has_waiting |= call->replies != NULL;
    }
    return has_waiting ? PROGRESS_INTERVAL_MS / 4 : -1;
}

/* It does not wait for the processes: one that hangs in the kernel must not keep the sandbox up. */
void mcp_calls_end(struct mcp_calls *calls)
{
    while (calls->count > 0) {
        if (calls->items[0].replies)
            cut_short(&calls->items[0], NULL);
        forget(calls, &calls->items[0]);
    }
}
