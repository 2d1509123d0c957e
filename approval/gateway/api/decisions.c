#include "approval/client/messages.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/freeze_table.h"
#include "approval/gateway/store/request_table.h"
#include "approval/gateway/store/sandbox_table.h"

#define REVISIONS_PER_POLL 500

struct reply decisions_act(struct api_request *call, decisions_action *act)
{
    struct signature by = api_request_signature(call);

    if (!by.text[0])
        return api_request_invalid(API_REQUEST_BAD_BY);
    struct reply found = listings_request(call);
    if (!found.body)
        return found;
    struct reply reply = api_request_check_sandbox(call, json_text(found.body, "instance"));
    if (!reply.status)
        reply = act(call, found.body, by.text);
    json_decref(found.body);
    return reply;
}

/* Repeating a decision changes nothing, and is no error. */
static struct reply decide(struct api_request *call, const json_t *request, const char *by)
{
    const char *instance = json_text(request, "instance");
    const char *made = json_text(request, "decision");
    const char *wanted = json_text(call->body, "decision");
    enum decision_kind kind = decision_parse_kind(wanted);

    if (kind == DECISION_ALLOW_ONCE && !json_text(request, "method")[0])
        return api_request_invalid(
            "only a request with a method and a path can be allowed once, and this is for a whole host");
    if (strcmp(json_text(request, "status"), "revoked") == 0)
        return api_request_refuse(
            409, "conflict", "that request was decided, and then revoked. A new attempt raises a new one");
    if (made[0] && strcmp(made, wanted) != 0)
        return api_request_refuse(
            409, "conflict", "that request is already decided: %s, by %s. To change it: postern revoke %.8s",
            made, json_text(request, "decided_by"), json_text(request, "request_id"));
    struct reply refusal =
        made[0] || kind == DECISION_DENY ? (struct reply){0} : base_policy_check_grant(call, request);
    if (refusal.status)
        return refusal;
    if (!made[0]) {
        request_table_decide(call->gateway->database, instance, json_text(request, "request_id"), wanted, by);
        gateway_state_notify(call->gateway, instance);
        call->gateway->counts.decisions[kind]++;
    }
    return listings_request(call);
}

struct reply decisions_make(struct api_request *call)
{
    if (decision_parse_kind(json_text(call->body, "decision")) >= DECISION_REVOKE)
        return api_request_invalid("decision must be deny, allow_once, allow_temporary or allow_sandbox");
    return decisions_act(call, decide);
}

struct reply decisions_poll(struct api_request *call)
{
    struct database *database = call->gateway->database;
    const char *instance = call->instance.text;
    json_int_t latest = sandbox_table_revision(database, instance);
    uint64_t given = 0;

    if (!api_request_number(call, "after", INT64_MAX, &given))
        return api_request_invalid("after must be a revision");
    /* A revision from the future means that the database was restored from a backup. */
    json_int_t after = (json_int_t)given <= latest ? (json_int_t)given : 0;
    json_int_t through = latest - after > REVISIONS_PER_POLL ? after + REVISIONS_PER_POLL : latest;
    json_t *decisions = request_table_decisions(database, instance, after, through);
    json_t *sandbox = sandbox_table_get(database, instance);
    json_t *body =
        json_pack("{sI so* ss*}", "revision", through, "verdict", freeze_table_verdict(database, instance),
                  "stopped_by", json_string_value(json_object_get(sandbox, "stopped_by")));
    struct reply reply =
        api_request_answer(messages_keep_apart(body, decisions, "decisions", "http_decisions"));
    json_decref(sandbox);
    json_decref(decisions);
    reply.can_wait = (json_int_t)given == latest;
    return reply;
}
