#include "approval/client/messages.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/request_table.h"
#include "base/random_id.h"

static json_t *revoke_matches(struct gateway *gateway, const struct revocation *wanted)
{
    json_t *revoked = request_table_revoke(gateway->database, wanted);

    for (size_t i = 0; i < json_array_size(revoked); i++)
        gateway_state_notify(gateway, json_text(json_array_get(revoked, i), "instance"));
    gateway->counts.decisions[DECISION_REVOKE] += json_array_size(revoked);
    return revoked;
}

struct reply revocations_of_a_host(struct api_request *call)
{
    struct signature by = api_request_signature(call);
    struct revocation wanted = {json_text(call->body, "sandbox"), call->only_owner,
                                .port = json_object_get(call->body, "port"), .by = by.text};

    if (!wanted.sandbox[0] || (wanted.port && !json_is_integer(wanted.port)) ||
        !messages_read_line(call->body, &wanted.line) ||
        hostname_parse(slice_of(json_text(call->body, "host")), &wanted.host) != HOSTNAME_VALID)
        return api_request_invalid(
            "a revocation needs sandbox, a host name, and perhaps port, and method with path");
    if (!by.text[0])
        return api_request_invalid(API_REQUEST_BAD_BY);
    json_int_t sandboxes = request_table_count_revocable(call->gateway->database, &wanted);
    if (sandboxes > 1)
        return api_request_refuse(409, "ambiguous",
                                  "%lld sandboxes of that name have a decision on it: revoke one by its id, "
                                  "which `postern grants` lists",
                                  sandboxes);
    if (sandboxes == 0)
        return api_request_refuse(404, "not_found",
                                  "no running sandbox of that name%s has a grant or a denial for %s%.128s",
                                  call->only_owner ? " that is yours" : "",
                                  wanted.line.method[0] ? "that request to " : "", wanted.host.text);
    return api_request_answer(json_pack("{so}", "revoked", revoke_matches(call->gateway, &wanted)));
}

static void revoke_request(struct gateway *gateway, const json_t *request, const char *by)
{
    struct revocation wanted = {json_text(request, "instance"), .id = json_text(request, "request_id"),
                                .by = by};

    if (hostname_parse(slice_of(json_text(request, "host")), &wanted.host) == HOSTNAME_VALID)
        json_decref(revoke_matches(gateway, &wanted));
}

/* A repeat changes nothing. */
static struct reply revoke_one(struct api_request *call, const json_t *request, const char *by)
{
    if (!json_text(request, "decision")[0])
        return api_request_refuse(409, "conflict", "that request has not been decided");
    revoke_request(call->gateway, request, by);
    return listings_request(call);
}

struct reply revocations_of_one(struct api_request *call)
{
    return decisions_act(call, revoke_one);
}

/* A sidecar forgets a revoked id for good, so what comes back is a copy. */
static struct reply answer_with_copy(struct api_request *call, const json_t *request, const char *by)
{
    struct random_id id = random_id();

    request_table_copy(call->gateway->database, request, id.text, by);
    gateway_state_notify(call->gateway, json_text(request, "instance"));
    return listings_find_request(call, id.text);
}

static struct reply undo_denial(struct api_request *call, const json_t *request, const char *by)
{
    if (strcmp(json_text(request, "decision"), "deny") != 0)
        return api_request_refuse(409, "conflict", "that request was not denied");
    revoke_request(call->gateway, request, by);
    struct request_id later =
        request_table_find_successor(call->gateway->database, json_text(request, "request_id"));
    return later.text[0] ? listings_find_request(call, later.text) : answer_with_copy(call, request, NULL);
}

static struct reply undo_revocation(struct api_request *call, const json_t *request, const char *by)
{
    const char *decision = json_text(request, "decision");

    if (strcmp(json_text(request, "status"), "revoked") != 0 || strcmp(decision, "allow_once") == 0)
        return api_request_refuse(409, "conflict", "that request was not revoked, or was allowed only once");
    struct request_id id =
        request_table_find_successor(call->gateway->database, json_text(request, "request_id"));
    struct reply later = id.text[0] ? listings_find_request(call, id.text) : (struct reply){0};
    bool is_decided = json_text(later.body, "decision")[0];

    if (strcmp(json_text(later.body, "decision"), decision) == 0)
        return later;
    json_decref(later.body);
    if (is_decided)
        return api_request_refuse(409, "conflict", "the name has been decided otherwise since");
    struct reply refusal =
        strcmp(decision, "deny") == 0 ? (struct reply){0} : base_policy_check_grant(call, request);
    return refusal.status ? refusal : answer_with_copy(call, request, by);
}

struct reply revocations_undo(struct api_request *call)
{
    const char *what = json_text(call->body, "of");

    if (strcmp(what, "denial") != 0 && strcmp(what, "revocation") != 0)
        return api_request_invalid("of must be denial or revocation");
    return decisions_act(call, strcmp(what, "denial") == 0 ? undo_denial : undo_revocation);
}
