#include "approval/gateway/api/handlers.h"
#include "approval/gateway/host_facts.h"
#include "approval/gateway/store/request_table.h"
#include "approval/gateway/store/sandbox_table.h"

#define ROWS_MAX 2000
#define HISTORY_ROWS 100
#define PREFIX_MIN 4

static struct reply list_requests(struct api_request *call, enum request_list list, uint64_t limit)
{
    struct slice sandbox = api_request_parameter(call, "sandbox");
    uint64_t per_sandbox = GRANT_TABLE_UNDECIDED_MAX;

    if (slice_span(sandbox, ASCII_ALPHANUMERICS "._-") < sandbox.length)
        return api_request_invalid("sandbox must be a sandbox's name or instance");
    if (!api_request_number(call, "limit", ROWS_MAX, &limit) ||
        !api_request_number(call, "per_sandbox", ROWS_MAX, &per_sandbox))
        return api_request_refuse(400, "bad_request", "limit and per_sandbox must be numbers up to %d",
                                  ROWS_MAX);

    json_t *requests = request_table_list(call->gateway->database, list, sandbox, limit + 1, per_sandbox);
    bool has_more = json_array_remove(requests, limit) == 0;
    for (size_t i = 0; i < json_array_size(requests); i++)
        host_facts_add(json_array_get(requests, i));
    return api_request_answer(json_pack("{so sb}", "requests", requests, "more", has_more));
}

struct reply listings_requests(struct api_request *call)
{
    return list_requests(call, REQUEST_LIST_PENDING, ROWS_MAX);
}

struct reply listings_grants(struct api_request *call)
{
    return list_requests(call, REQUEST_LIST_ACTIVE, ROWS_MAX);
}

struct reply listings_history(struct api_request *call)
{
    return list_requests(call, REQUEST_LIST_DECIDED, HISTORY_ROWS);
}

struct reply listings_request(struct api_request *call)
{
    const char *prefix = call->path_id;

    if (strlen(prefix) < PREFIX_MIN || strspn(prefix, "0123456789abcdef") < strlen(prefix))
        return api_request_refuse(400, "bad_request",
                                  "an id is 32 hexadecimal digits, or at least the first %d", PREFIX_MIN);
    json_t *matches = request_table_find(call->gateway->database, prefix);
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

struct reply listings_sandboxes(struct api_request *call)
{
    return api_request_answer(json_pack("{so}", "sandboxes", sandbox_table_list(call->gateway->database)));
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
    (void)call;
    return api_request_answer(json_pack("{ss}", "version", POSTERN_VERSION));
}
