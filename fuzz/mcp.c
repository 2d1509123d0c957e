/* What an MCP client sends, a message on each line; and the same bytes as a command's output. */
#include "fuzz/target.h"
#include "mcp/excerpt.h"
#include "mcp/rpc.h"
#include "system/lines.h"

#include <string.h>

static void check_reply(const struct rpc *rpc)
{
    json_t *text = rpc_as_text(rpc->reply, JSON_COMPACT);
    json_t *again = json_loads(json_string_value(text), JSON_ALLOW_NUL, NULL);

    HOLDS(json_equal(again, rpc->reply) && !strchr(json_string_value(text), '\n'));
    HOLDS(strcmp(json_text(rpc->reply, "jsonrpc"), "2.0") == 0);
    HOLDS(json_is_object(json_object_get(rpc->reply, "result")) !=
          json_is_object(json_object_get(rpc->reply, "error")));
    HOLDS(json_equal(json_object_get(rpc->reply, "id"), rpc->id ? rpc->id : json_null()));
    json_decref(again);
    json_decref(text);
}

/* A tool may take its strings for C strings, and its numbers for counts. */
static void check_call(const struct rpc *rpc)
{
    static const char *const needed[TOOL_COUNT] = {"command", "path", "content"};
    const char *key;
    json_t *value;

    HOLDS(rpc->id && rpc->tool < TOOL_COUNT);
    HOLDS(!needed[rpc->tool] || json_is_string(json_object_get(rpc->arguments, needed[rpc->tool])));
    json_object_foreach (rpc->arguments, key, value) {
        HOLDS(json_is_null(value) || json_is_string(value) ||
              (json_is_integer(value) && json_integer_value(value) >= 0));
        HOLDS(!json_is_string(value) || strcmp(key, "content") == 0 ||
              strlen(json_string_value(value)) == json_string_length(value));
    }
}

static void check_excerpt(struct slice output)
{
    static struct excerpt excerpts[2];
    size_t repeats =
        slice_starts_with(output, "*") && output.length < 16 ? 3 * EXCERPT_HALF / output.length : 1;
    uint32_t seed = slice_hash(output);

    excerpts[0].length = excerpts[1].length = 0;
    for (size_t i = 0; i < repeats; i++) {
        excerpt_add(&excerpts[0], output);
        for (struct slice rest = output; rest.length > 0;)
            excerpt_add(&excerpts[1], target_take_piece(&rest, &seed));
    }
    json_t *texts[] = {excerpt_text(&excerpts[0]), excerpt_text(&excerpts[1]),
                       json_stringn(output.data, output.length)};
    HOLDS(texts[0] && json_equal(texts[0], texts[1]));
    HOLDS(!texts[2] || repeats != 1 || excerpt_is_cut(&excerpts[0]) || json_equal(texts[0], texts[2]));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_decref(texts[i]);
}

static void check_message(struct rpc_session *session, json_t *message, bool is_in_batch)
{
    struct rpc rpc = rpc_read(session, message, is_in_batch);

    HOLDS((rpc.reply != NULL) == (rpc.kind == RPC_ANSWERED) && (rpc.reply || !rpc.notification));
    HOLDS(rpc.kind == RPC_ANSWERED || rpc.kind == RPC_CALL || !json_object_get(message, "id") ||
          json_object_get(message, "result") || json_object_get(message, "error"));
    HOLDS(!is_in_batch || session->takes_batches);
    if (rpc.kind == RPC_ANSWERED)
        check_reply(&rpc);
    if (rpc.kind == RPC_CALL)
        check_call(&rpc);
    json_decref(rpc.notification);
    json_decref(rpc.reply);
}

void target_run(struct slice input)
{
    struct rpc_session session = {0};

    check_excerpt(input);
    while (input.length > 0) {
        struct rpc_line line = rpc_split(&session, slice_cut(&input, '\n'));
        HOLDS(!line.refusal || !line.messages);
        if (line.refusal)
            check_reply(&(struct rpc){.reply = line.refusal});
        for (size_t i = 0; i < json_array_size(line.messages); i++)
            check_message(&session, json_array_get(line.messages, i), line.is_batch);
        json_decref(line.refusal);
        json_decref(line.messages);
    }
}
