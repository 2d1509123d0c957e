#include "approval/gateway/api/handlers.h"
#include "approval/gateway/host_facts.h"
#include "approval/gateway/store/request_table.h"

#define ROWS_MAX 2000
#define HISTORY_ROWS 100
#define PREFIX_MIN 4

static struct reply list_requests(struct api_request *call, enum request_list list, uint64_t limit)
{
    struct slice sandbox = api_request_parameter(call, "sandbox");
    uint64_t per_sandbox = GRANT_TABLE_UNDECIDED_MAX;

    if (slice_span(sandbox, ASCII_ALPHANUMERICS "._-") < sandbox.length)
        return api_request_invalid("sandbox must be a sandbox's name or instance");
    if (!api_request_number(call, "per_sandbox", ROWS_MAX, &per_sandbox))
        return api_request_refuse(400, "bad_request", "per_sandbox must be a number up to %d", ROWS_MAX);
    char search[API_REQUEST_TARGET_MAX];
    struct listing listing = {.limit = limit};
    struct reply refusal = api_request_listing(call, ROWS_MAX, search, &listing);
    if (refusal.status)
        return refusal;

    listing.limit++;
    json_t *requests = request_table_list(call->gateway->database, list, sandbox, &listing, per_sandbox);
    bool has_more = json_array_remove(requests, listing.limit - 1) == 0;
    for (size_t i = 0; i < json_array_size(requests); i++)
        host_facts_add(json_array_get(requests, i));
    return api_request_answer(json_pack("{so sb}", "requests", requests, "more", has_more));
}

struct reply listings_requests(struct api_request *call)
{
    struct reply reply = list_requests(call, REQUEST_LIST_PENDING, ROWS_MAX);

    if (reply.body && slice_equals(api_request_parameter(call, "counts"), "true"))
        json_object_set_new(reply.body, "undecided",
                            request_table_count_undecided(call->gateway->database, call->only_owner));
    return reply;
}

struct reply listings_grants(struct api_request *call)
{
    bool wants_outlived = slice_equals(api_request_parameter(call, "in_use"), "true");

    return list_requests(call, wants_outlived ? REQUEST_LIST_IN_USE : REQUEST_LIST_ACTIVE, ROWS_MAX);
}

struct reply listings_history(struct api_request *call)
{
    return list_requests(call, REQUEST_LIST_DECIDED, HISTORY_ROWS);
}

struct reply listings_request(struct api_request *call)
{
    return listings_find_request(call, call->path_id);
}

struct reply listings_find_request(struct api_request *call, const char *prefix)
{

    if (strlen(prefix) < PREFIX_MIN || strspn(prefix, "0123456789abcdef") < strlen(prefix))
        return api_request_refuse(400, "bad_request",
                                  "an id is 32 hexadecimal digits, or at least the first %d", PREFIX_MIN);
    json_t *matches = request_table_find(call->gateway->database, prefix, api_request_visible_owner(call));
    size_t count = json_array_size(matches);
    json_t *request = count == 1 ? json_incref(json_array_get(matches, 0)) : NULL;

    json_decref(matches);
    if (count > 1)
        return api_request_refuse(409, "ambiguous", "several requests' ids start with %s: give more of it",
                                  prefix);
    if (!request)
        return api_request_refuse(404, "not_found", "there is no request %.32s: its sandbox may have ended",
                                  prefix);
    host_facts_add(request);
    return api_request_answer(request);
}

struct reply listings_changes(struct api_request *call)
{
    uint64_t after = 0;

    if (!api_request_number(call, "after", INT64_MAX, &after))
        return api_request_invalid("after must be a revision");
    struct reply reply = api_request_answer(json_pack("{sI}", "revision", call->gateway->revision));
    reply.can_wait = (json_int_t)after == call->gateway->revision;
    return reply;
}

struct reply listings_gateway(struct api_request *call)
{
    const struct gateway_options *options = call->gateway->options;

    return api_request_answer(json_pack(
        "{ss ss so sb sb ss?}", "version", POSTERN_VERSION, "user", call->caller.name, "roles",
        roles_to_json(call->caller.roles), "team", api_request_has_team(call), "has_base_policy",
        options->read_base != NULL, "base_digest", options->read_base ? options->read_base().digest : NULL));
}
