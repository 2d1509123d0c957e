#include "mcp/rpc.h"

#include "system/lines.h"

#include <string.h>

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
};

json_t *rpc_reply(json_t *id, json_t *result)
{
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result);
}

json_t *rpc_text_result(bool is_error, json_t *text)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", text, "isError", is_error);
}

static json_t *refusal(json_t *id, int code, const char *words)
{
    return json_pack("{ss sO? s{si ss}}", "jsonrpc", "2.0", "id", id, "error", "code", code, "message",
                     words);
}

json_t *rpc_refuse_long_line(void)
{
    return refusal(NULL, INVALID_REQUEST, "a message has at most 32 MiB");
}

/* A client whose version is unknown is offered the latest, and decides. */
static json_t *greeting(const json_t *parameters)
{
    static const char *const versions[] = {"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"};
    size_t i = 0;

    while (i + 1 < COUNT_OF(versions) && strcmp(versions[i], json_text(parameters, "protocolVersion")) != 0)
        i++;
    return json_pack("{ss s{s{}} s{ss ss}}", "protocolVersion", versions[i], "capabilities", "tools",
                     "serverInfo", "name", "postern", "version", POSTERN_VERSION);
}

/* A mistake in the arguments is a result and not an error, so that the model sees it. */
static json_t *check_call(struct rpc *rpc, json_t *parameters)
{
    rpc->tool = catalogue_find(json_object_get(parameters, "name"));
    rpc->arguments = json_object_get(parameters, "arguments");
    if (rpc->tool == TOOL_COUNT)
        return refusal(rpc->id, INVALID_PARAMS, "there is no such tool");
    json_t *fault = catalogue_check(rpc->tool, rpc->arguments);
    return fault ? rpc_reply(rpc->id, rpc_text_result(true, fault)) : NULL;
}

static json_t *answer(struct rpc *rpc, const char *method, json_t *parameters)
{
    if (strcmp(method, "initialize") == 0)
        return rpc_reply(rpc->id, greeting(parameters));
    if (strcmp(method, "ping") == 0)
        return rpc_reply(rpc->id, json_object());
    if (strcmp(method, "tools/list") == 0)
        return rpc_reply(rpc->id, json_pack("{so}", "tools", catalogue_describe()));
    if (strcmp(method, "tools/call") == 0)
        return check_call(rpc, parameters);
    return refusal(rpc->id, METHOD_NOT_FOUND, "this server has only tools");
}

struct rpc rpc_read(struct slice line)
{
    if (slice_trim(line).length == 0)
        return (struct rpc){RPC_NOTHING};
    struct rpc rpc = {
        RPC_ANSWERED,
        json_loadb(line.data, line.length, JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL)};
    json_t *id = json_object_get(rpc.parsed, "id");
    json_t *parameters = json_object_get(rpc.parsed, "params");
    const char *method = json_text(rpc.parsed, "method");

    rpc.id = json_is_string(id) || json_is_integer(id) ? id : NULL;
    if (!rpc.parsed) {
        rpc.reply = refusal(NULL, PARSE_ERROR, "the line is not JSON in UTF-8, or repeats a key");
    } else if (json_object_get(rpc.parsed, "result") || json_object_get(rpc.parsed, "error")) {
        rpc.kind = RPC_NOTHING; /* an answer, though nothing was asked */
    } else if (!method[0] || id != rpc.id || strcmp(json_text(rpc.parsed, "jsonrpc"), "2.0") != 0) {
        rpc.reply =
            refusal(rpc.id, INVALID_REQUEST, "each line must be one JSON-RPC 2.0 request or notification");
    } else if (!id) {
        rpc.kind = strcmp(method, "notifications/cancelled") == 0 ? RPC_CANCEL : RPC_NOTHING;
        rpc.id = json_object_get(parameters, "requestId");
    } else {
        rpc.reply = answer(&rpc, method, parameters);
        rpc.kind = rpc.reply ? RPC_ANSWERED : RPC_CALL;
    }
    return rpc;
}
