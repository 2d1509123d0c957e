#include "mcp/rpc.h"

#include "base/json.h"
#include "base/writer.h"
#include "mcp/revision.h"

#include <string.h>

#define BATCH_MAX 256
#define META_PREFIX "io.modelcontextprotocol/"
#define CACHE_MS 3600000 /* the tools change only with the program */

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    UNSUPPORTED_PROTOCOL_VERSION = -32022,
};

static json_t *server_info(void)
{
    return json_pack("{ss ss}", "name", "postern", "version", POSTERN_VERSION);
}

json_t *rpc_reply(const struct rpc *rpc, json_t *result)
{
    if (rpc->is_stateless) {
        json_object_update_missing_new(result, json_pack("{ss s{}}", "resultType", "complete", "_meta"));
        json_object_set_new(json_object_get(result, "_meta"), META_PREFIX "serverInfo", server_info());
    }
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", rpc->id, "result", result);
}

json_t *rpc_text_result(bool is_error, json_t *text)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", text, "isError", is_error);
}

static json_t *notification(const char *method, json_t *parameters)
{
    return json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", parameters);
}

json_t *rpc_progress(const struct rpc *rpc, uint64_t seconds)
{
    return notification("notifications/progress", json_pack("{sO sI}", "progressToken", rpc->progress_token,
                                                            "progress", (json_int_t)seconds));
}

json_t *rpc_as_text(const json_t *value, size_t flags)
{
    char *dumped = json_dumps(value, flags);
    struct writer writer = {0};
    json_t *text = NULL;

    if (dumped && writer_grow(&writer, 6 * strlen(dumped))) {
        writer_printable_json(&writer, slice_of(dumped));
        text = json_stringn(writer.data, writer.length);
    }
    free(writer.data);
    free(dumped);
    return text;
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

static json_t *as_identifier(json_t *value)
{
    return json_is_string(value) || json_is_integer(value) ? value : NULL;
}

static json_t *initialize(struct rpc_session *session, const struct rpc *rpc, const json_t *parameters)
{
    const struct revision *revision = revision_negotiate(json_object_get(parameters, "protocolVersion"));

    session->takes_batches = revision->takes_batches;
    return rpc_reply(rpc, json_pack("{ss s{s{}} so}", "protocolVersion", revision->name, "capabilities",
                                    "tools", "serverInfo", server_info()));
}

/* Returns a refusal, or NULL. A request that names no revision is of one that has `initialize`. */
static json_t *read_revision(struct rpc *rpc, const json_t *meta, bool must_be_named)
{
    json_t *name = json_object_get(meta, META_PREFIX "protocolVersion");
    const struct revision *revision = revision_find(name);

    if (!name && !must_be_named)
        return NULL;
    if (!json_is_string(name))
        return refusal(rpc->id, INVALID_PARAMS, "_meta needs the string " META_PREFIX "protocolVersion");
    if (!revision) {
        json_t *reply = refusal(rpc->id, UNSUPPORTED_PROTOCOL_VERSION, "this server lacks that revision");
        json_object_set_new(json_object_get(reply, "error"), "data",
                            json_pack("{so sO}", "supported", revision_names(), "requested", name));
        return reply;
    }
    rpc->is_stateless = revision->is_stateless || must_be_named;
    return rpc->is_stateless && !json_is_object(json_object_get(meta, META_PREFIX "clientCapabilities"))
               ? refusal(rpc->id, INVALID_PARAMS, "_meta needs the object " META_PREFIX "clientCapabilities")
               : NULL;
}

static json_t *cacheable_reply(const struct rpc *rpc, json_t *result)
{
    if (rpc->is_stateless)
        json_object_update_new(result, json_pack("{si ss}", "ttlMs", CACHE_MS, "cacheScope", "public"));
    return rpc_reply(rpc, result);
}

/* Nothing that a client can listen for ever happens, so the subscription is confirmed as empty, and ended. */
static json_t *decline_subscription(struct rpc *rpc)
{
    rpc->notification = notification(
        "notifications/subscriptions/acknowledged",
        json_pack("{s{sO} s{}}", "_meta", META_PREFIX "subscriptionId", rpc->id, "notifications"));
    return rpc_reply(rpc, json_pack("{s{sO}}", "_meta", META_PREFIX "subscriptionId", rpc->id));
}

/* A mistake in the arguments is a result and not an error, so that the model sees it. */
static json_t *check_call(struct rpc *rpc, json_t *parameters)
{
    rpc->tool = catalogue_find(json_object_get(parameters, "name"));
    rpc->arguments = json_object_get(parameters, "arguments");
    rpc->progress_token =
        as_identifier(json_object_get(json_object_get(parameters, "_meta"), "progressToken"));
    if (rpc->tool == TOOL_COUNT)
        return refusal(rpc->id, INVALID_PARAMS, "there is no such tool");
    json_t *fault = catalogue_check(rpc->tool, rpc->arguments);
    return fault ? rpc_reply(rpc, rpc_text_result(true, fault)) : NULL;
}

/* NULL for a call that is to run. */
static json_t *answer(struct rpc *rpc, const char *method, json_t *parameters)
{
    bool discovers = strcmp(method, "server/discover") == 0;
    json_t *refused = read_revision(rpc, json_object_get(parameters, "_meta"), discovers);

    if (refused)
        return refused;
    if (discovers)
        return cacheable_reply(
            rpc, json_pack("{so s{s{}}}", "supportedVersions", revision_names(), "capabilities", "tools"));
    if (strcmp(method, "ping") == 0 && !rpc->is_stateless)
        return rpc_reply(rpc, json_object());
    if (strcmp(method, "subscriptions/listen") == 0 && rpc->is_stateless)
        return decline_subscription(rpc);
    if (strcmp(method, "tools/list") == 0)
        return cacheable_reply(rpc, json_pack("{so}", "tools", catalogue_describe()));
    if (strcmp(method, "tools/call") == 0)
        return check_call(rpc, parameters);
    return refusal(rpc->id, METHOD_NOT_FOUND, "this server has only tools");
}

struct rpc rpc_read(struct rpc_session *session, json_t *message, bool is_in_batch)
{
    json_t *id = json_object_get(message, "id");
    json_t *parameters = json_object_get(message, "params");
    const char *method = json_text(message, "method");
    struct rpc rpc = {RPC_ANSWERED, .id = as_identifier(id)};

    if (json_object_get(message, "result") || json_object_get(message, "error")) {
        rpc.kind = RPC_NOTHING; /* an answer, though nothing was asked */
    } else if (!method[0] || id != rpc.id || strcmp(json_text(message, "jsonrpc"), "2.0") != 0) {
        rpc.reply =
            refusal(rpc.id, INVALID_REQUEST, "a message must be a JSON-RPC 2.0 request or notification");
    } else if (!id) {
        rpc.kind = strcmp(method, "notifications/cancelled") == 0 ? RPC_CANCEL : RPC_NOTHING;
        rpc.id = json_object_get(parameters, "requestId");
    } else if (strcmp(method, "initialize") == 0) {
        rpc.reply = is_in_batch ? refusal(rpc.id, INVALID_REQUEST, "initialize cannot be in a batch")
                                : initialize(session, &rpc, parameters);
    } else {
        rpc.reply = answer(&rpc, method, parameters);
        rpc.kind = rpc.reply ? RPC_ANSWERED : RPC_CALL;
    }
    return rpc;
}

struct rpc_line rpc_split(const struct rpc_session *session, struct slice line)
{
    if (slice_trim(line).length == 0)
        return (struct rpc_line){0};
    json_t *parsed =
        json_loadb(line.data, line.length, JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);

    if (!parsed)
        return (struct rpc_line){
            .refusal = refusal(NULL, PARSE_ERROR, "the line is not JSON in UTF-8, or repeats a key")};
    if (!json_is_array(parsed))
        return (struct rpc_line){.messages = json_pack("[o]", parsed)};
    if (session->takes_batches && json_array_size(parsed) > 0 && json_array_size(parsed) <= BATCH_MAX)
        return (struct rpc_line){.messages = parsed, .is_batch = true};
    json_decref(parsed);
    return (struct rpc_line){.refusal =
                                 refusal(NULL, INVALID_REQUEST,
                                         session->takes_batches ? "a batch has 1 to 256 messages"
                                                                : "only revision 2025-03-26 has batches")};
}
