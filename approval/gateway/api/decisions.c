#include "approval/client/messages.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/freeze_table.h"
#include "approval/gateway/store/request_table.h"
#include "approval/gateway/store/sandbox_table.h"

#define REVISIONS_PER_POLL 500

/* Repeating a decision changes nothing, and is no error. */
static struct reply decide(struct api_request *call, const json_t *request, const char *wanted,
                           const char *by)
{
    const char *instance = json_text(request, "instance");
    const char *made = json_text(request, "decision");

    if (decision_parse_kind(wanted) == DECISION_ALLOW_ONCE && !json_text(request, "method")[0])
        return api_request_invalid(
            "only a request with a method and a path can be allowed once, and this is for a whole host");
    if (strcmp(json_text(request, "status"), "revoked") == 0)
        return api_request_refuse(
            409, "conflict", "that request was decided, and then revoked. A new attempt raises a new one");
    if (made[0] && strcmp(made, wanted) != 0)
        return api_request_refuse(
            409, "conflict", "that request is already decided: %s. To change it: postern revoke %.63s %s",
            made, json_text(request, "sandbox"), json_text(request, "host"));
    if (!made[0]) {
        request_table_decide(call->gateway->database, instance, json_text(request, "request_id"), wanted, by);
        gateway_state_notify(call->gateway, instance);
    }
    return listings_request(call);
}

struct reply decisions_make(struct api_request *call)
{
    const char *wanted = json_text(call->body, "decision");
    const char *by = api_request_decided_by(call);

    if (decision_parse_kind(wanted) >= DECISION_REVOKE)
        return api_request_invalid("decision must be deny, allow_once, allow_temporary or allow_sandbox");
    if (!by)
        return api_request_invalid(API_REQUEST_BAD_BY);

    struct reply found = listings_request(call);
    struct reply reply = found.body ? decide(call, found.body, wanted, by) : found;
    json_decref(found.body);
    return reply;
}

struct reply decisions_revoke(struct api_request *call)
{
    struct revocation wanted = {json_text(call->body, "sandbox"), .port = json_object_get(call->body, "port"),
                                .by = api_request_decided_by(call)};

    if (!wanted.sandbox[0] || (wanted.port && !json_is_integer(wanted.port)) ||
        !messages_read_line(call->body, &wanted.line) ||
        hostname_parse(slice_of(json_text(call->body, "host")), &wanted.host) != HOSTNAME_VALID)
        return api_request_invalid(
            "a revocation needs sandbox, a host name, and perhaps port, and method with path");
    if (!wanted.by)
        return api_request_invalid(API_REQUEST_BAD_BY);

    json_t *revoked = request_table_revoke(call->gateway->database, &wanted);
    for (size_t i = 0; i < json_array_size(revoked); i++)
        gateway_state_notify(call->gateway, json_text(json_array_get(revoked, i), "instance"));
    if (json_array_size(revoked) > 0)
        return api_request_answer(json_pack("{so}", "revoked", revoked));
    json_decref(revoked);
    return api_request_refuse(404, "not_found",
                              "no running sandbox of that name has a grant or a denial for %s%.128s",
                              wanted.line.method[0] ? "that request to " : "", wanted.host.text);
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
    json_t *body =
        json_pack("{sI so*}", "revision", through, "verdict", freeze_table_verdict(database, instance));
    struct reply reply =
        api_request_answer(messages_keep_apart(body, decisions, "decisions", "http_decisions"));
    json_decref(decisions);
    reply.can_wait = (json_int_t)given == latest;
    return reply;
}
