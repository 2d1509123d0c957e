#include "approval/client/gateway_endpoint.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"
#include "audit/record.h"

#define TOKEN_MIN 32
#define BAD_INSTANCE "an instance is 32 hexadecimal digits, in lower case"

static bool is_made_of(const char *text, size_t least, size_t most, const char *alphabet)
{
    size_t length = strlen(text);

    return length >= least && length <= most && strspn(text, alphabet) == length;
}

struct reply sandboxes_enrol(struct api_request *call)
{
    const char *name = json_text(call->body, "name");
    const char *token = json_text(call->body, "token");
    const json_t *is_local = json_object_get(call->body, "local");
    struct request_id instance;

    if (!request_id_parse(slice_of(call->path_id), &instance))
        return api_request_invalid(BAD_INSTANCE);
    if (!is_made_of(name, 1, SANDBOX_ID_MAX, ASCII_ALPHANUMERICS "._-"))
        return api_request_invalid("name must be 1 to 128 letters, digits, dots, hyphens and underscores");
    if (!is_made_of(token, TOKEN_MIN, GATEWAY_TOKEN_MAX, GATEWAY_TOKEN_ALPHABET) ||
        (is_local && !json_is_boolean(is_local)))
        return api_request_invalid("token must be one word of 32 to 512 characters, and local a boolean");

    call->gateway->has_changed = true;
    if (!sandbox_table_enrol(call->gateway->database, instance.text, name, sha256_of(slice_of(token)).text,
                             json_is_true(is_local)))
        return api_request_refuse(409, "conflict",
                                  "the sandbox has ended, or its instance or token is taken");
    return api_request_answer(json_pack("{ss ss}", "instance", instance.text, "name", name));
}

struct reply sandboxes_end(struct api_request *call)
{
    struct request_id instance;

    if (!request_id_parse(slice_of(call->path_id), &instance))
        return api_request_invalid(BAD_INSTANCE);
    if (sandbox_table_end(call->gateway->database, instance.text))
        gateway_state_notify(call->gateway, instance.text);
    return api_request_answer(json_pack("{ss}", "instance", instance.text));
}
