#include "approval/gateway/api_request.h"

#include "policy/grant_table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct reply api_request_answer(json_t *body)
{
    return (struct reply){200, body};
}

struct reply api_request_refuse(unsigned status, const char *error, const char *format, ...)
{
    struct reply reply = {status, .error = error};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reply.text, sizeof reply.text, format, arguments);
    va_end(arguments);
    return reply;
}

struct slice api_request_parameter(const struct api_request *errand, const char *name)
{
    for (struct slice rest = slice_of(errand->query); rest.length > 0;) {
        struct slice value = slice_cut(&rest, '&');
        if (slice_equals(slice_cut(&value, '='), name))
            return value;
    }
    return slice_of("");
}

bool api_request_number(const struct api_request *errand, const char *name, uint64_t maximum,
                        uint64_t *number)
{
    struct slice text = api_request_parameter(errand, name);

    return text.length == 0 || slice_to_number(text, maximum, number);
}

void api_request_notify(struct gateway *gateway, const char *instance)
{
    json_object_set_new(gateway->stirred_instances, instance, json_true());
    gateway->has_changed = true;
}

const char *api_request_signature(const struct api_request *errand)
{
    const json_t *given = json_object_get(errand->body, "by");
    const char *by = given ? json_text(errand->body, "by") : "operator";

    for (const char *at = by; *at; at++) {
        if (*at < ' ' || *at > '~')
            return NULL;
    }
    return by[0] && strlen(by) < sizeof((struct decision *)0)->by ? by : NULL;
}

struct reply api_request_refuse_signature(void)
{
    return api_request_refuse(400, "bad_request", "by must be 1 to 64 printable ASCII characters");
}
