#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/freeze_table.h"

struct reply freezes_list(struct api_request *call)
{
    return api_request_answer(
        json_pack("{so}", "freezes", freeze_table_list(call->gateway->database, call->only_owner)));
}

struct reply freezes_decide(struct api_request *call)
{
    const char *verdict = json_text(call->body, "verdict");
    struct signature by = api_request_signature(call);
    struct request_id id;

    if (strcmp(verdict, "resume") != 0 && strcmp(verdict, "stop") != 0)
        return api_request_invalid("verdict must be resume or stop");
    if (!request_id_parse(slice_of(call->path_id), &id))
        return api_request_invalid("a freeze's id is 32 hexadecimal digits, in lower case");
    if (!by.text[0])
        return api_request_invalid(API_REQUEST_BAD_BY);
    struct reply refusal =
        api_request_check_sandbox(call, freeze_table_instance(call->gateway->database, id.text).text);
    if (refusal.status)
        return refusal.status == 404
                   ? api_request_refuse(404, "not_found", "that sandbox is no longer frozen")
                   : refusal;

    struct request_id instance = freeze_table_decide(call->gateway->database, id.text, verdict, by.text);
    if (instance.text[0])
        gateway_state_notify(call->gateway, instance.text);
    json_t *freeze = freeze_table_find(call->gateway->database, id.text);
    if (!freeze)
        return api_request_refuse(404, "not_found", "that sandbox is no longer frozen");
    if (strcmp(json_text(freeze, "verdict"), verdict) == 0)
        return api_request_answer(freeze);
    json_decref(freeze);
    return api_request_refuse(409, "conflict", "that freeze already has the other verdict");
}
