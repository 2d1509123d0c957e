/* MCP's messages: JSON-RPC 2.0, one a line. No I/O. */
#pragma once

#include "base/slice.h"
#include "mcp/catalogue.h"

#define RPC_LINE_MAX (32 * MIB)

enum rpc_kind {
    RPC_NOTHING,
    RPC_ANSWERED, /* `reply` is all that it needs */
    RPC_CALL,
    RPC_CANCEL,
};

/* The caller frees `parsed` and `reply`. The rest points into `parsed`. */
struct rpc {
    enum rpc_kind kind;
    json_t *parsed;
    json_t *reply;
    json_t *id; /* of the call, or of the one to cancel */
    enum tool tool;
    json_t *arguments; /* checked; may be NULL */
};

struct rpc rpc_read(struct slice line);

/* Each takes over its last argument. */
json_t *rpc_reply(json_t *id, json_t *result);
json_t *rpc_text_result(bool is_error, json_t *text);

/* For a line that is longer than RPC_LINE_MAX. */
json_t *rpc_refuse_long_line(void);
