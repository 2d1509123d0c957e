#include "cli/approvals/requests.h"

#include "approval/gateway/roles.h"
#include "audit/record.h"
#include "cli/output.h"
#include "program/message.h"

#define ID_MIN 4

const char *requests_target(const json_t *request)
{
    const char *method = json_text(request, "method");

    return arena_format("%s%s%s:%lld%s", method, method[0] ? " " : "", json_text(request, "host"),
                        json_number_at(request, "port"), json_text(request, "path"));
}

const char *requests_sandbox(const json_t *request)
{
    const char *owner = json_text(request, "owner");

    return owner[0] && strcmp(owner, OPERATOR_NAME) != 0
               ? arena_format("%s (%s)", json_text(request, "sandbox"), owner)
               : arena_string(json_text(request, "sandbox"));
}

const char *requests_duration(const json_t *request, const char *key)
{
    json_int_t seconds = json_number_at(request, key);

    if (seconds < 120 && seconds != 60)
        return arena_format("%lld s", seconds);
    return seconds < 7200 ? arena_format("%lld min", (seconds + 30) / 60)
                          : arena_format("%lld h", seconds / 3600);
}

const char *requests_warnings(const json_t *request)
{
    struct string_list warnings = {0};

    if (json_text(request, "unicode_host")[0])
        STRING_LIST_ADD(&warnings, arena_format("punycode for %s", json_text(request, "unicode_host")));
    else if (json_is_true(json_object_get(request, "punycode")))
        STRING_LIST_ADD(&warnings, "punycode");
    if (json_text(request, "resembles")[0])
        STRING_LIST_ADD(&warnings,
                        arena_format("looks like the allowed %s", json_text(request, "resembles")));
    return string_list_join(warnings, "; ");
}

const char *requests_route(const char *list, const struct requests_view *view, struct error *error)
{
    if (!view->sandbox)
        return arena_format("/v1/%s", list);
    struct slice name = slice_of(view->sandbox);
    if (name.length > 0 && name.length <= SANDBOX_ID_MAX &&
        slice_span(name, ASCII_ALPHANUMERICS "._-") == name.length)
        return arena_format("/v1/%s?sandbox=%s", list, view->sandbox);
    error_add(error, "--sandbox cannot be \"%.*s\": write a sandbox's name", EXCERPT(name));
    return NULL;
}

int requests_list(const char *list, const struct requests_view *view, void (*print)(const json_t *requests),
                  const char *if_empty, struct error *error)
{
    const char *route = requests_route(list, view, error);
    struct gateway_endpoint gateway;
    int status = route ? gateway_client_open(&view->gateway, &gateway, error) : EXIT_USAGE;

    if (status != EXIT_SUCCESS)
        return status;
    json_t *answer = gateway_client_call(&gateway, "GET", route, NULL, error);
    const json_t *requests = json_object_get(answer, "requests");
    status = json_is_array(requests) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (answer && status != EXIT_SUCCESS)
        error_add(error, "the gateway at %s has answered without a list", gateway.url);
    else if (answer && view->as_json)
        output_json(requests);
    else if (json_array_size(requests) > 0)
        print(requests);
    else if (answer)
        message("%s", if_empty);
    if (json_is_true(json_object_get(answer, "more")))
        message("there are more: narrow the list with --sandbox NAME");
    json_decref(answer);
    return status;
}

int requests_open(const struct gateway_choice *choice, struct string_list ids,
                  struct gateway_endpoint *gateway, struct error *error)
{
    for (size_t i = 0; i < ids.count; i++) {
        struct slice id = slice_of(ids.items[i]);
        if (id.length < ID_MIN || id.length >= sizeof(struct request_id) ||
            slice_span(id, "0123456789abcdef") < id.length) {
            error_add(error,
                      "\"%.*s\" is not a request's id, or the first %d or more of its digits: "
                      "`postern approvals` lists them",
                      EXCERPT(id), ID_MIN);
            return EXIT_USAGE;
        }
    }
    if (ids.count > 0)
        return gateway_client_open(choice, gateway, error);
    error_add(error, "the request's id is missing: `postern approvals` lists them");
    return EXIT_USAGE;
}

bool requests_decide(const struct gateway_endpoint *gateway, const char *id, enum decision_kind kind,
                     struct error *error)
{
    json_t *body = json_pack("{ss ss}", "decision", decision_kind_words[kind], "by", gateway_client_user());
    json_t *request =
        gateway_client_call(gateway, "POST", arena_format("/v1/requests/%s/decision", id), body, error);
    const char *sandbox = requests_sandbox(request);
    const char *target = requests_target(request);
    const char *verb = json_text(request, "method")[0] ? "send" : "reach";
    bool is_in_force =
        strcmp(json_text(request, "status"), kind == DECISION_ALLOW_ONCE ? "once" : "active") == 0;

    if (is_in_force && kind == DECISION_DENY)
        message("%s is denied %s, until you revoke that", sandbox, target);
    else if (is_in_force && kind == DECISION_ALLOW_ONCE)
        message("%s may send %s once", sandbox, target);
    else if (is_in_force && kind == DECISION_ALLOW_SANDBOX)
        message("%s may %s %s for as long as it runs", sandbox, verb, target);
    else if (is_in_force)
        message("%s may %s %s for %s", sandbox, verb, target, requests_duration(request, "seconds_left"));
    else if (request)
        error_add(error,
                  "that decision on %s was made before, and has %s. A new attempt raises a new request",
                  target, json_text(request, "status"));
    json_decref(request);
    return is_in_force;
}
