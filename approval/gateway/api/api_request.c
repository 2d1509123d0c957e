#include "approval/gateway/api/api_request.h"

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

const char *api_request_decided_by(const struct api_request *call)
{
    const json_t *given = json_object_get(call->body, "by");
    const char *by = given ? json_text(call->body, "by") : "operator";

    for (const char *at = by; *at; at++) {
        if (*at < ' ' || *at > '~')
            return NULL;
    }
    return by[0] && strlen(by) < sizeof((struct decision *)0)->by ? by : NULL;
}
