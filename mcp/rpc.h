/* MCP's messages: JSON-RPC 2.0, one message or batch a line. No I/O. */
#pragma once

#include "base/slice.h"
#include "mcp/catalogue.h"

#define RPC_LINE_MAX (32 * MIB)

/* All zeros before `initialize`. */
struct rpc_session {
    bool takes_batches;
};

/* The caller frees both. A blank line has neither. */
struct rpc_line {
    json_t *messages; /* an array */
    json_t *refusal;  /* of the whole line */
    bool is_batch;
};

enum rpc_kind {
    RPC_NOTHING,
    RPC_ANSWERED, /* `reply` is all that it needs, after `notification` if there is one */
    RPC_CALL,
    RPC_CANCEL,
};

/* The caller frees `notification` and `reply`. The rest points into the message. */
struct rpc {
    enum rpc_kind kind;
    json_t *notification;
    json_t *reply;
    json_t *id;        /* of the call, or of the one to cancel */
    bool is_stateless; /* the call's revision is */
    enum tool tool;
    json_t *arguments;      /* checked; may be NULL */
    json_t *progress_token; /* may be NULL */
};

struct rpc_line rpc_split(const struct rpc_session *session, struct slice line);
struct rpc rpc_read(struct rpc_session *session, json_t *message, bool is_in_batch);

/* Each takes over its last argument. */
json_t *rpc_reply(const struct rpc *rpc, json_t *result);
json_t *rpc_text_result(bool is_error, json_t *text);

json_t *rpc_progress(const struct rpc *rpc, uint64_t seconds);

/* For a line that is longer than RPC_LINE_MAX. */
json_t *rpc_refuse_long_line(void);

/* The value as a string of JSON on one line, in which no character is hidden. `flags` are jansson's. */
json_t *rpc_as_text(const json_t *value, size_t flags);
