#include "approval/gateway/api/api_request.h"
#include "approval/client/messages.h"
#include "approval/gateway/store/sandbox_table.h"
#include "approval/gateway/store/user_table.h"

#include <stdio.h>

struct reply api_request_answer(json_t *body)
{
    return (struct reply){.status = 200, .body = body};
}

struct reply api_request_refuse(unsigned status, const char *error, const char *format, ...)
{
    struct reply reply = {.status = status, .error = error};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reply.text, sizeof reply.text, format, arguments);
    va_end(arguments);
    return reply;
}

struct reply api_request_invalid(const char *text)
{
    return api_request_refuse(400, "bad_request", "%s", text);
}

struct slice api_request_parameter(const struct api_request *call, const char *name)
{
    for (struct slice rest = slice_of(call->query); rest.length > 0;) {
        struct slice value = slice_cut(&rest, '&');
        if (slice_equals(slice_cut(&value, '='), name))
            return value;
    }
    return slice_of("");
}

bool api_request_number(const struct api_request *call, const char *name, uint64_t maximum, uint64_t *number)
{
    struct slice text = api_request_parameter(call, name);

    return text.length == 0 || slice_to_number(text, maximum, number);
}

static bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

bool api_request_text(const struct api_request *call, const char *name, char *into, size_t size)
{
    return slice_percent_decode(api_request_parameter(call, name), into, size) && is_printable(into);
}

struct reply api_request_listing(const struct api_request *call, uint64_t most,
                                 char search[API_REQUEST_TARGET_MAX], struct listing *listing)
{
    listing->owner = call->only_owner;
    listing->search = search;
    if (!api_request_text(call, "search", search, API_REQUEST_TARGET_MAX))
        return api_request_invalid("search must be printable ASCII");
    if (!api_request_number(call, "limit", most, &listing->limit) ||
        !api_request_number(call, "offset", UINT32_MAX, &listing->offset))
        return api_request_refuse(400, "bad_request",
                                  "limit must be a number up to %llu, and offset a number",
                                  (unsigned long long)most);
    return (struct reply){0};
}

struct reply api_request_await_job(struct api_request *call, struct api_job *job)
{
    call->job = job;
    call->wait = MESSAGES_WAIT_MAX;
    return (struct reply){.status = 200, .can_wait = true};
}

const char *api_request_visible_owner(const struct api_request *call)
{
    return call->caller.roles & MAY_SEE_ALL ? NULL : call->caller.name;
}

bool api_request_has_team(const struct api_request *call)
{
    return call->gateway->options->proxy_token || user_table_has_any(call->gateway->database);
}

struct signature api_request_signature(const struct api_request *call)
{
    const char *by = json_object_get(call->body, "by") ? json_text(call->body, "by") : OPERATOR_NAME;
    bool is_operator = strcmp(call->caller.name, OPERATOR_NAME) == 0;
    struct signature signature = {""};

    if (!is_operator)
        snprintf(signature.text, sizeof signature.text, "%s", call->caller.name);
    else if (!by[0] || strlen(by) >= sizeof signature.text || !is_printable(by))
        return signature;
    else if (slice_starts_with(slice_of(by), OPERATOR_NAME) || !api_request_has_team(call))
        snprintf(signature.text, sizeof signature.text, "%s", by);
    else
        snprintf(signature.text, sizeof signature.text, OPERATOR_NAME ", as %.51s", by);
    return signature;
}

static bool is_owners(const json_t *sandbox, const char *owner)
{
    return sandbox && (!owner || slice_equals_nocase(slice_of(json_text(sandbox, "owner")), owner));
}

/* One that was killed a moment ago still counts as connected. */
struct reply api_request_check_sandbox(struct api_request *call, const char *instance)
{
    struct gateway *gateway = call->gateway;
    json_t *sandbox = sandbox_table_get(gateway->database, instance);
    bool has_died = json_number_at(sandbox, "is_local") && !gateway->options->is_alive(instance);
    struct reply reply = {0};

    if (!is_owners(sandbox, api_request_visible_owner(call)))
        reply = api_request_refuse(404, "not_found", "there is no such sandbox");
    else if (!is_owners(sandbox, call->only_owner))
        reply = api_request_refuse(403, "forbidden",
                                   "that sandbox belongs to %s, and your roles cover only your own",
                                   json_text(sandbox, "owner"));
    else if (has_died || !json_number_at(sandbox, "is_running"))
        reply = api_request_refuse(404, "not_found", "that sandbox has ended");
    json_decref(sandbox);
    return reply;
}
