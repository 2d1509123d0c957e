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
        return api_request_invalid("decision must be deny, allow_temporary or allow_sandbox");
    if (!by)
        return api_request_invalid(API_REQUEST_BAD_BY);

    struct reply found = listings_request(call);
    struct reply reply = found.body ? decide(call, found.body, wanted, by) : found;
    json_decref(found.body);
    return reply;
}

struct reply decisions_revoke(struct api_request *call)
{
    const char *sandbox = json_text(call->body, "sandbox");
    const char *by = api_request_decided_by(call);
    json_t *port = json_object_get(call->body, "port");
    struct hostname host;

    if (!sandbox[0] || (port && !json_is_integer(port)) ||
        hostname_parse(slice_of(json_text(call->body, "host")), &host) != HOSTNAME_VALID)
        return api_request_invalid("a revocation needs sandbox, a host name, and perhaps port");
    if (!by)
        return api_request_invalid(API_REQUEST_BAD_BY);

    json_t *revoked = request_table_revoke(call->gateway->database, sandbox, host.text, port, by);
    for (size_t i = 0; i < json_array_size(revoked); i++)
        gateway_state_notify(call->gateway, json_text(json_array_get(revoked, i), "instance"));
    if (json_array_size(revoked) > 0)
        return api_request_answer(json_pack("{so}", "revoked", revoked));
    json_decref(revoked);
    return api_request_refuse(
        404, "not_found", "no running sandbox of that name has a grant or a denial for %.128s", host.text);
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
    struct reply reply =
        api_request_answer(json_pack("{sI so so*}", "revision", through, "decisions",
                                     request_table_decisions(database, instance, after, through), "verdict",
                                     freeze_table_verdict(database, instance)));

    reply.can_wait = (json_int_t)given == latest;
    return reply;
}
