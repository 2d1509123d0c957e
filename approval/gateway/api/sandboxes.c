#include "approval/client/gateway_endpoint.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/user_table.h"
#include "audit/record.h"

#define TOKEN_MIN 32
#define DETAILED_ROWS_MAX 500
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

    struct digest digest = sha256_of(slice_of(token));
    json_t *user = user_table_find_by_token(call->gateway->database, digest.text);
    bool is_a_users = user != NULL;
    bool shares_state_folder = json_is_true(is_local) && strcmp(call->caller.name, OPERATOR_NAME) == 0;

    json_decref(user);
    call->gateway->has_changed = true;
    if (is_a_users || !sandbox_table_enrol(call->gateway->database, instance.text, name, digest.text,
                                           shares_state_folder, call->caller.name))
        return api_request_refuse(409, "conflict",
                                  "the sandbox has ended, or its instance or token is taken");
    return api_request_answer(json_pack("{ss ss}", "instance", instance.text, "name", name));
}

struct reply sandboxes_end(struct api_request *call)
{
    struct request_id instance;

    if (!request_id_parse(slice_of(call->path_id), &instance))
        return api_request_invalid(BAD_INSTANCE);
    struct reply refusal = api_request_check_sandbox(call, instance.text);
    json_t *sandbox = sandbox_table_get(call->gateway->database, instance.text);
    bool is_anothers = sandbox && call->only_owner &&
                       !slice_equals_nocase(slice_of(json_text(sandbox, "owner")), call->only_owner);

    json_decref(sandbox);
    if (is_anothers)
        return refusal;
    if (sandbox_table_end(call->gateway->database, instance.text))
        gateway_state_notify(call->gateway, instance.text);
    return api_request_answer(json_pack("{ss}", "instance", instance.text));
}

struct reply sandboxes_stop(struct api_request *call)
{
    struct signature by = api_request_signature(call);
    struct request_id instance;

    if (!request_id_parse(slice_of(call->path_id), &instance))
        return api_request_invalid(BAD_INSTANCE);
    struct reply refusal =
        by.text[0] ? api_request_check_sandbox(call, instance.text) : api_request_invalid(API_REQUEST_BAD_BY);
    if (refusal.status)
        return refusal;
    sandbox_table_stop(call->gateway->database, instance.text, by.text);
    gateway_state_notify(call->gateway, instance.text);
    return api_request_answer(json_pack("{ss}", "instance", instance.text));
}

struct reply sandboxes_list(struct api_request *call)
{
    bool has_details = slice_equals(api_request_parameter(call, "details"), "true");
    uint64_t most = has_details ? DETAILED_ROWS_MAX : UINT32_MAX;
    char search[API_REQUEST_TARGET_MAX];
    struct listing listing = {.limit = most};
    struct reply refusal = api_request_listing(call, most, search, &listing);

    if (refusal.status)
        return refusal;
    listing.limit++;
    json_t *sandboxes = sandbox_table_list(call->gateway->database, &listing, has_details);
    bool has_more = json_array_remove(sandboxes, listing.limit - 1) == 0;
    return api_request_answer(json_pack("{so sb}", "sandboxes", sandboxes, "more", has_more));
}

void sandboxes_end_if_dead(struct gateway *gateway, const char *instance)
{
    json_t *sandbox = sandbox_table_get(gateway->database, instance);

    if (json_number_at(sandbox, "is_local") && !gateway->options->is_alive(instance) &&
        sandbox_table_end(gateway->database, instance))
        gateway_state_notify(gateway, instance);
    json_decref(sandbox);
}
