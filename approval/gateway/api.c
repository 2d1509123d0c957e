#include "approval/gateway/api.h"

#include "approval/client/messages.h"
#include "approval/gateway/activity.h"
#include "approval/gateway/decisions.h"
#include "approval/gateway/freezes.h"
#include "approval/gateway/listings.h"
#include "approval/gateway/origin.h"
#include "approval/gateway/page.h"
#include "approval/gateway/reports.h"
#include "approval/gateway/sandboxes.h"
#include "base/notice.h"

#include <stdio.h>
#include <string.h>

#define HOLDS_MAX 8 /* for each sandbox */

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
    {"PUT", "/v1/sidecar/requests", reports_take, CALLER_SIDECAR, OUTLASTS_A_CRASH},
    {"GET", "/v1/sidecar/decisions", decisions_since, CALLER_SIDECAR, OUTLASTS_A_CRASH},
    {"GET", "/v1/gateway", listings_gateway, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"GET", "/v1/changes", listings_changes, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"GET", "/v1/sandboxes", listings_sandboxes, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"PUT", "/v1/sandboxes/*", sandboxes_enrol, CALLER_OPERATOR, OUTLASTS_A_POWER_CUT},
    {"DELETE", "/v1/sandboxes/*", sandboxes_end, CALLER_OPERATOR, OUTLASTS_A_POWER_CUT},
    {"GET", "/v1/requests", listings_requests, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"GET", "/v1/requests/*", listings_request, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"POST", "/v1/requests/*/decision", decisions_make, CALLER_OPERATOR, OUTLASTS_A_POWER_CUT},
    {"POST", "/v1/revocations", decisions_revoke, CALLER_OPERATOR, OUTLASTS_A_POWER_CUT},
    {"GET", "/v1/freezes", freezes_list, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"POST", "/v1/freezes/*/verdict", freezes_decide, CALLER_OPERATOR, OUTLASTS_A_POWER_CUT},
    {"GET", "/v1/grants", listings_grants, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"GET", "/v1/activity", activity_ask, CALLER_OPERATOR, OUTLASTS_A_CRASH},
    {"GET", "/v1/history", listings_history, CALLER_OPERATOR, OUTLASTS_A_CRASH},
};

static bool find_route(struct api_request *errand, struct slice method, struct slice path)
{
    for (errand->route = routes; errand->route < routes + COUNT_OF(routes); errand->route++) {
        struct slice pattern = slice_of(errand->route->path);
        struct slice rest = path;
        bool matches = slice_equals(method, errand->route->method);

        while (matches && (pattern.length > 0 || rest.length > 0)) {
            struct slice wanted = slice_cut(&pattern, '/');
            struct slice given = slice_cut(&rest, '/');
            if (slice_equals(wanted, "*"))
                snprintf(errand->subject, sizeof errand->subject, "%.*s", SLICE_ARGS(given));
            else
                matches = slice_same_nocase(wanted, given);
        }
        if (matches)
            return true;
    }
    return false;
}

/* A reply of status 0 lets it in. A held call passes this again, as its sandbox may have ended. */
static struct reply authorise(struct api_request *errand)
{
    struct digest operator_token = sha256_of(slice_of(errand->gateway->plan->token));
    bool is_operator = slice_equals_in_constant_time(slice_of(errand->token.text), operator_token.text);
    bool is_sidecar = !is_operator && sandboxes_identify(errand);

    if (!is_operator && !is_sidecar)
        return api_request_refuse(401, "bad_token",
                                  "the token is missing or unknown, or its sandbox has ended");
    if (is_operator && errand->route->caller == CALLER_SIDECAR)
        return api_request_refuse(403, "wrong_token",
                                  "this is the operator's token, and a sidecar needs its own, "
                                  "from `postern token NAME`");
    if (is_sidecar && errand->route->caller == CALLER_OPERATOR)
        return api_request_refuse(403, "wrong_token",
                                  "this is a sidecar's token, and the operator's is needed");
    return (struct reply){0};
}

static bool commit(struct gateway *gateway)
{
    bool is_stored = database_commit(gateway->database);

    if (!is_stored && !gateway->has_complained)
        notice("the database fails, so nothing new is granted: %s", gateway->database->failure);
    gateway->has_complained = !is_stored || (gateway->has_complained && !gateway->has_changed);
    return is_stored;
}

static struct reply conclude(struct gateway *gateway, struct reply reply)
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
        const struct api_request *errand = CONTAINER_OF(unconst(link), struct exchange, link)->errand;
        count += strcmp(errand->instance, instance) == 0;
    }
    return count;
}

static void serve(struct exchange *exchange)
{
    struct api_request *errand = exchange->errand;
    struct gateway *gateway = errand->gateway;

    database_begin(gateway->database, errand->route->durability);
    struct reply reply = authorise(errand);
    if (!reply.status)
        reply = errand->route->handle(errand);
    bool holds = !errand->is_overdue && reply.has_no_news && errand->wait > 0;
    bool is_new_hold = holds && exchange->state != EXCHANGE_HELD;
    if (errand->instance[0] && reply.status == 200)
        sandboxes_note_presence(errand, is_new_hold ? errand->wait : 0);
    reply = conclude(gateway, reply);

    if (!holds || reply.status != 200) {
        send_reply(exchange, reply);
        return;
    }
    json_decref(reply.body);
    if (is_new_hold && errand->instance[0] && count_holds(&gateway->server, errand->instance) >= HOLDS_MAX)
        server_refuse(exchange, 429, "too_many_calls",
                      "too many sidecars share this token: give each its own");
    else if (is_new_hold)
        server_hold(exchange, errand->wait);
}

/* The sidecars come first: traffic waits for them. */
static void wake(struct gateway *gateway)
{
    struct link *held = &gateway->server.held;

    if (!gateway->has_changed)
        return;
    gateway->revision++;
    for (enum caller caller = CALLER_SIDECAR; caller <= CALLER_OPERATOR; caller++) {
        for (struct link *link = held->next; link != held;) {
            struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
            const struct api_request *errand = exchange->errand;
            link = link->next;
            if (errand->route->caller == caller &&
                (caller == CALLER_OPERATOR || json_object_get(gateway->stirred_instances, errand->instance)))
                serve(exchange);
        }
    }
    gateway->has_changed = false;
    json_object_clear(gateway->stirred_instances);
}

void api_serve_again(struct gateway *gateway, api_handler *handle)
{
    for (struct link *link = gateway->server.held.next; link != &gateway->server.held;) {
        struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
        link = link->next;
        if (((const struct api_request *)exchange->errand)->route->handle == handle)
            serve(exchange);
    }
}

void api_commit(struct gateway *gateway)
{
    commit(gateway);
    wake(gateway);
}

static struct reply read_errand(struct api_request *errand, const struct http_request *request)
{
    struct slice query = request->path;
    struct slice path = slice_cut(&query, '?');
    struct slice token = slice_of("");
    const char *fault = origin_check_site(&request->head, errand->gateway->plan->names);
    uint64_t wait = 0;

    if (fault)
        return api_request_refuse(403, "cross_site", "%s", fault);
    if (request->path.length >= API_REQUEST_TARGET_MAX || !find_route(errand, request->method, path))
        return api_request_refuse(404, "no_route", "it has no such route for this method");
    snprintf(errand->query, sizeof errand->query, "%.*s", SLICE_ARGS(query));
    if (!api_request_number(errand, "wait", UINT32_MAX, &wait))
        return api_request_refuse(400, "bad_request", "wait must be a number of seconds");
    errand->wait = wait < MESSAGES_WAIT_MAX ? (unsigned)wait : MESSAGES_WAIT_MAX;
    if (http_head_find(&request->head, "authorization", &token) == 1 &&
        slice_equals_nocase(slice_cut(&token, ' '), "bearer"))
        errand->token = sha256_of(slice_trim(token));

    /* No body is read for a stranger. */
    database_begin(errand->gateway->database, OUTLASTS_A_CRASH);
    return conclude(errand->gateway, authorise(errand));
}

static void on_head(struct exchange *exchange, const struct http_request *request)
{
    struct gateway *gateway = CONTAINER_OF(exchange->server, struct gateway, server);
    const char *fault = origin_check_host(&request->head, gateway->plan->names);

    if (fault) {
        server_refuse(exchange, 403, "bad_host", fault);
        return;
    }
    if (page_serve(exchange, request))
        return;
    struct api_request *errand = exchange->errand = calloc(1, sizeof *errand);
    if (errand)
        errand->gateway = gateway;
    struct reply reply = errand ? read_errand(errand, request) : api_request_answer(NULL);
    if (reply.status)
        send_reply(exchange, reply);
}

static void on_body(struct exchange *exchange, struct slice body)
{
    struct api_request *errand = exchange->errand;

    errand->body =
        body.length > 0 ? json_loadb(body.data, body.length, JSON_REJECT_DUPLICATES, NULL) : json_object();
    if (json_is_object(errand->body))
        serve(exchange);
    else
        server_refuse(exchange, 400, "bad_request", "the body is not a JSON object");
    json_decref(errand->body);
    errand->body = NULL;
    wake(errand->gateway);
}

static void on_hold_over(struct exchange *exchange)
{
    struct api_request *errand = exchange->errand;

    errand->is_overdue = true;
    serve(exchange);
}

static void on_abandoned(struct exchange *exchange)
{
    struct api_request *errand = exchange->errand;

    if (!errand->instance[0] || count_holds(exchange->server, errand->instance) > 0)
        return;
    database_begin(errand->gateway->database, OUTLASTS_A_CRASH);
    sandboxes_note_departure(errand);
    api_commit(errand->gateway);
}

const struct server_hooks api_hooks = {on_head, on_body, on_hold_over, on_abandoned};
