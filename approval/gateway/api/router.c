#include "approval/gateway/api/router.h"

#include "approval/client/messages.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/origin.h"
#include "approval/gateway/page.h"
#include "approval/gateway/store/clock_table.h"
#include "approval/gateway/store/sandbox_table.h"
#include "base/notice.h"

#include <stdio.h>

#define HOLDS_MAX 8   /* for each sandbox */
#define GRACE_MS 3000 /* for which a sidecar still counts as connected after a call */

enum caller {
    CALLER_SIDECAR,
    CALLER_OPERATOR,
};

static const struct route {
    const char *method;
    const char *path;
    api_handler *handle;
    enum caller caller;
    enum durability durability;
} routes[] = {
    {"PUT", "/v1/sidecar/requests", reports_put, CALLER_SIDECAR, DURABILITY_NORMAL},
    {"GET", "/v1/sidecar/decisions", decisions_poll, CALLER_SIDECAR, DURABILITY_NORMAL},
    {"GET", "/v1/gateway", listings_gateway, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"GET", "/v1/changes", listings_changes, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"GET", "/v1/sandboxes", listings_sandboxes, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"PUT", "/v1/sandboxes/*", sandboxes_enrol, CALLER_OPERATOR, DURABILITY_FULL},
    {"DELETE", "/v1/sandboxes/*", sandboxes_end, CALLER_OPERATOR, DURABILITY_FULL},
    {"GET", "/v1/requests", listings_requests, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"GET", "/v1/requests/*", listings_request, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"POST", "/v1/requests/*/decision", decisions_make, CALLER_OPERATOR, DURABILITY_FULL},
    {"POST", "/v1/revocations", decisions_revoke, CALLER_OPERATOR, DURABILITY_FULL},
    {"GET", "/v1/freezes", freezes_list, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"POST", "/v1/freezes/*/verdict", freezes_decide, CALLER_OPERATOR, DURABILITY_FULL},
    {"GET", "/v1/grants", listings_grants, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"GET", "/v1/activity", activity_get, CALLER_OPERATOR, DURABILITY_NORMAL},
    {"GET", "/v1/history", listings_history, CALLER_OPERATOR, DURABILITY_NORMAL},
};

static bool find_route(struct api_request *call, struct slice method, struct slice path)
{
    for (call->route = routes; call->route < routes + COUNT_OF(routes); call->route++) {
        struct slice pattern = slice_of(call->route->path);
        struct slice rest = path;
        bool matches = slice_equals(method, call->route->method);

        while (matches && (pattern.length > 0 || rest.length > 0)) {
            struct slice wanted = slice_cut(&pattern, '/');
            struct slice given = slice_cut(&rest, '/');
            if (slice_equals(wanted, "*"))
                snprintf(call->path_id, sizeof call->path_id, "%.*s", SLICE_ARGS(given));
            else
                matches = slice_same_nocase(wanted, given);
        }
        if (matches)
            return true;
    }
    return false;
}

/* A reply of status 0 accepts the call. A held call is checked again, as its sandbox may have ended. */
static struct reply authorise(struct api_request *call)
{
    struct digest operator_token = sha256_of(slice_of(call->gateway->options->token));
    bool is_operator = slice_equals_in_constant_time(slice_of(call->token.text), operator_token.text);

    if (!is_operator)
        call->instance = sandbox_table_find(call->gateway->database, call->token.text);
    bool is_sidecar = !is_operator && call->instance.text[0];
    if (!is_operator && !is_sidecar)
        return api_request_refuse(401, "bad_token",
                                  "the token is missing or unknown, or its sandbox has ended");
    if (is_operator && call->route->caller == CALLER_SIDECAR)
        return api_request_refuse(403, "wrong_token",
                                  "this is the operator's token, and a sidecar needs its own, "
                                  "from `postern token NAME`");
    if (is_sidecar && call->route->caller == CALLER_OPERATOR)
        return api_request_refuse(403, "wrong_token",
                                  "this is a sidecar's token, and the operator's is needed");
    return (struct reply){0};
}

/* While the clock cannot be stored, every transaction fails: none may go by times that could be wrong. */
void router_begin(struct gateway *gateway, enum durability durability)
{
    database_begin(gateway->database, gateway->must_resume_clock ? DURABILITY_FULL : durability);
    if (gateway->must_resume_clock)
        clock_table_resume(gateway->database);
}

static bool commit(struct gateway *gateway)
{
    bool is_stored = database_commit(gateway->database);

    if (is_stored)
        gateway->must_resume_clock = false;
    if (!is_stored && !gateway->has_logged_failure)
        notice("the database fails, so nothing new is granted: %s", gateway->database->failure);
    /* Reads may work while writes fail, so only a stored change shows that the failure is over. */
    if (!is_stored || gateway->has_changed)
        gateway->has_logged_failure = !is_stored;
    return is_stored;
}

static struct reply commit_or_refuse(struct gateway *gateway, struct reply reply)
{
    if (commit(gateway))
        return reply;
    json_decref(reply.body);
    return api_request_refuse(503, "storage", "its database fails: %s", gateway->database->failure);
}

static void send_reply(struct exchange *exchange, struct reply reply)
{
    char *text = reply.body ? json_dumps(reply.body, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;

    json_decref(reply.body);
    if (text)
        server_answer(exchange, reply.status, "application/json", slice_of(text));
    else if (reply.error)
        server_refuse(exchange, reply.status, reply.error, reply.text);
    else
        server_refuse(exchange, 503, "overloaded", "it is out of memory");
    free(text);
}

static size_t count_holds(const struct server *server, const char *instance)
{
    size_t count = 0;

    for (const struct link *link = server->held.next; link != &server->held; link = link->next) {
        const struct api_request *call = CONTAINER_OF(unconst(link), struct exchange, link)->data;
        if (strcmp(call->instance.text, instance) == 0)
            count++;
    }
    return count;
}

static void serve(struct exchange *exchange)
{
    struct api_request *call = exchange->data;
    struct gateway *gateway = call->gateway;

    router_begin(gateway, call->route->durability);
    struct reply reply = authorise(call);
    if (!reply.status)
        reply = call->route->handle(call);
    bool holds = !call->has_timed_out && reply.can_wait && call->wait > 0;
    bool is_new_hold = holds && exchange->state != EXCHANGE_HELD;
    json_int_t held_ms = is_new_hold ? 1000 * (json_int_t)call->wait : 0;
    if (call->instance.text[0] && reply.status == 200)
        gateway->has_changed |=
            sandbox_table_connect(gateway->database, call->instance.text, held_ms + GRACE_MS);
    reply = commit_or_refuse(gateway, reply);

    if (!holds || reply.status != 200) {
        send_reply(exchange, reply);
        return;
    }
    json_decref(reply.body);
    if (is_new_hold && call->instance.text[0] &&
        count_holds(&gateway->server, call->instance.text) >= HOLDS_MAX)
        server_refuse(exchange, 429, "too_many_calls",
                      "too many sidecars share this token: give each its own");
    else if (is_new_hold)
        server_hold(exchange, call->wait);
}

/* The sidecars come first: traffic waits for them. */
static void answer_held(struct gateway *gateway)
{
    struct link *held = &gateway->server.held;

    if (!gateway->has_changed)
        return;
    gateway->revision++;
    for (enum caller caller = CALLER_SIDECAR; caller <= CALLER_OPERATOR; caller++) {
        for (struct link *link = held->next; link != held;) {
            struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
            const struct api_request *call = exchange->data;
            link = link->next;
            if (call->route->caller == caller &&
                (caller == CALLER_OPERATOR ||
                 json_object_get(gateway->instances_to_notify, call->instance.text)))
                serve(exchange);
        }
    }
    gateway->has_changed = false;
    json_object_clear(gateway->instances_to_notify);
}

static void retry_held(struct gateway *gateway, const struct route *route)
{
    for (struct link *link = gateway->server.held.next; link != &gateway->server.held;) {
        struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
        link = link->next;
        if (((const struct api_request *)exchange->data)->route == route)
            serve(exchange);
    }
}

void router_commit(struct gateway *gateway)
{
    commit(gateway);
    answer_held(gateway);
}

static struct reply read_head(struct api_request *call, const struct http_request *request)
{
    struct slice query = request->path;
    struct slice path = slice_cut(&query, '?');
    struct slice token = slice_of("");
    struct refusal refusal = origin_check_site(&request->head, call->gateway->options->names);
    uint64_t wait = 0;

    if (refusal.reason)
        return api_request_refuse(403, "cross_site", "%s", refusal.detail);
    if (request->path.length >= API_REQUEST_TARGET_MAX || !find_route(call, request->method, path))
        return api_request_refuse(404, "no_route", "it has no such route for this method");
    snprintf(call->query, sizeof call->query, "%.*s", SLICE_ARGS(query));
    if (!api_request_number(call, "wait", UINT32_MAX, &wait))
        return api_request_invalid("wait must be a number of seconds");
    call->wait = wait < MESSAGES_WAIT_MAX ? (unsigned)wait : MESSAGES_WAIT_MAX;
    if (http_head_find(&request->head, "authorization", &token) == 1 &&
        slice_equals_nocase(slice_cut(&token, ' '), "bearer"))
        call->token = sha256_of(slice_trim(token));

    /* The token is checked before any body is read. */
    router_begin(call->gateway, DURABILITY_NORMAL);
    return commit_or_refuse(call->gateway, authorise(call));
}

static void on_head(struct exchange *exchange, const struct http_request *request)
{
    struct gateway *gateway = CONTAINER_OF(exchange->server, struct gateway, server);
    struct refusal refusal = origin_check_host(&request->head, gateway->options->names);

    if (refusal.reason) {
        server_refuse(exchange, 403, "bad_host", refusal.detail);
        return;
    }
    if (page_serve(exchange, request))
        return;
    struct api_request *call = exchange->data = calloc(1, sizeof *call);
    if (call)
        *call = (struct api_request){.gateway = gateway, .retry = retry_held};
    struct reply reply = call ? read_head(call, request) : api_request_answer(NULL);
    if (reply.status)
        send_reply(exchange, reply);
}

static void on_body(struct exchange *exchange, struct slice body)
{
    struct api_request *call = exchange->data;

    call->body =
        body.length > 0 ? json_loadb(body.data, body.length, JSON_REJECT_DUPLICATES, NULL) : json_object();
    if (json_is_object(call->body))
        serve(exchange);
    else
        server_refuse(exchange, 400, "bad_request", "the body is not a JSON object");
    json_decref(call->body);
    call->body = NULL;
    answer_held(call->gateway);
}

static void on_hold_timeout(struct exchange *exchange)
{
    struct api_request *call = exchange->data;

    call->has_timed_out = true;
    serve(exchange);
}

static void on_abandoned(struct exchange *exchange)
{
    struct api_request *call = exchange->data;

    if (!call->instance.text[0] || count_holds(exchange->server, call->instance.text) > 0)
        return;
    router_begin(call->gateway, DURABILITY_NORMAL);
    sandbox_table_disconnect_after(call->gateway->database, call->instance.text, GRACE_MS);
    router_commit(call->gateway);
}

const struct server_hooks router_hooks = {
    .on_head = on_head, .on_body = on_body, .on_hold_timeout = on_hold_timeout, .on_abandoned = on_abandoned};
