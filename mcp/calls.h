/* The tool calls that are running, each in a process of its own. */
#pragma once

#include "mcp/outbox.h"
#include "mcp/rpc.h"
#include "mcp/sandbox.h"

#define MCP_CALLS_MAX 32

struct mcp_call {
    struct rpc rpc; /* without its arguments, and with its own reference to the id and the token */
    struct outbox_replies *replies; /* NULL once it is answered or cancelled */
    pid_t pid;
    int result; /* a file in memory, which the process fills */
    uint64_t started_at;
    uint64_t progress_at;
    uint64_t deadline;
};

/* Set the first, and leave the rest zero. */
struct mcp_calls {
    struct mcp_sandbox *sandbox;
    struct mcp_call items[MCP_CALLS_MAX];
    size_t count;
};

/* Starts the sandbox if need be. The reply goes to `replies`, now or later. */
void mcp_calls_begin(struct mcp_calls *calls, const struct rpc *rpc, struct outbox_replies *replies);

/* A cancelled call gets no reply. */
void mcp_calls_cancel(struct mcp_calls *calls, const json_t *id);

/* Answers those whose process has ended. */
void mcp_calls_collect(struct mcp_calls *calls);

/* Sends progress, and ends those that are overdue. Returns the milliseconds until it is needed again, or -1.
 */
int mcp_calls_keep_time(struct mcp_calls *calls);

/* Cancels all, and frees them. */
void mcp_calls_end(struct mcp_calls *calls);
