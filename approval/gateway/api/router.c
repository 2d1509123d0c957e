#include "approval/gateway/api/router.h"

#include "approval/client/messages.h"
#include "approval/gateway/api/callers.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/origin.h"
#include "approval/gateway/page.h"
#include "approval/gateway/store/clock_table.h"
#include "approval/gateway/store/sandbox_table.h"
#include "base/notice.h"

#include <stdio.h>

#define HOLDS_MAX 8   /* for each sandbox */
#define GRACE_MS 3000 /* for which a sidecar still counts as connected after a call */

/* Beside the roles of roles.h. */
enum {
    SIDECAR = 1 << 16,
    ANYONE = 1 << 17, /* even without a token */
};

/* clang-format off */
static const struct route {
    const char *method;
    const char *path;
    api_handler *handle;
    unsigned callers;
    unsigned for_all; /* those of them who are not held to their own sandboxes */
    enum durability durability;
} routes[] = {
    {"PUT", "/v1/sidecar/requests", reports_put, SIDECAR},
    {"GET", "/v1/sidecar/decisions", decisions_poll, SIDECAR},
    {"PUT", "/v1/sidecar/summary", summaries_put, SIDECAR},
    {"PUT", "/v1/sidecar/pod", pods_enrol, ANYONE},
    {"GET", "/v1/base-policy", base_policy_get, SIDECAR | MAY_SEE_OWN},
    {"GET", "/v1/gateway", listings_gateway, MAY_SEE_OWN},
    {"GET", "/v1/changes", listings_changes, MAY_SEE_OWN},
    {"GET", "/v1/sandboxes", sandboxes_list, MAY_SEE_OWN, MAY_SEE_ALL},
    {"PUT", "/v1/sandboxes/*", sandboxes_enrol, MAY_LAUNCH, MAY_ADMINISTER, DURABILITY_FULL},
    {"DELETE", "/v1/sandboxes/*", sandboxes_end, MAY_LAUNCH, MAY_ADMINISTER, DURABILITY_FULL},
    {"POST", "/v1/sandboxes/*/stop", sandboxes_stop, MAY_STOP_OWN, MAY_DECIDE_ALL, DURABILITY_FULL},
    {"GET", "/v1/requests", listings_requests, MAY_SEE_OWN, MAY_SEE_ALL},
    {"GET", "/v1/requests/*", listings_request, MAY_SEE_OWN, MAY_SEE_ALL},
    {"POST", "/v1/requests/*/decision", decisions_make, MAY_DECIDE_OWN, MAY_DECIDE_ALL, DURABILITY_FULL},
    {"POST", "/v1/requests/*/revocation", revocations_of_one, MAY_DECIDE_OWN, MAY_DECIDE_ALL, DURABILITY_FULL},
    {"POST", "/v1/requests/*/undo", revocations_undo, MAY_DECIDE_OWN, MAY_DECIDE_ALL, DURABILITY_FULL},
    {"POST", "/v1/revocations", revocations_of_a_host, MAY_DECIDE_OWN, MAY_DECIDE_ALL, DURABILITY_FULL},
    {"GET", "/v1/freezes", freezes_list, MAY_SEE_OWN, MAY_SEE_ALL},
    {"POST", "/v1/freezes/*/verdict", freezes_decide, MAY_DECIDE_OWN, MAY_DECIDE_ALL, DURABILITY_FULL},
    {"GET", "/v1/grants", listings_grants, MAY_SEE_OWN, MAY_SEE_ALL},
    {"GET", "/v1/activity", activity_get, MAY_SEE_OWN, MAY_SEE_ALL},
    {"GET", "/v1/history", listings_history, MAY_SEE_OWN, MAY_SEE_ALL},
    {"GET", "/v1/users", users_list, MAY_ADMINISTER},
    {"PUT", "/v1/users/*", users_add, MAY_ADMINISTER, 0, DURABILITY_FULL},
    {"DELETE", "/v1/users/*", users_remove, MAY_ADMINISTER, 0, DURABILITY_FULL},
    {"GET", "/metrics", monitoring_metrics, MAY_SEE_ALL},
    {"GET", "/healthz", monitoring_health, ANYONE},
};
/* clang-format on */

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

/* A reply of status 0 accepts the call. A held call is checked again, as its sandbox or its user may have
 * gone. */
static struct reply check_caller(struct api_request *call)
{
    unsigned callers = call->route->callers;

    if (callers & ANYONE)
        return (struct reply){0};
    if (!callers_identify(call))
        return api_request_refuse(401, "bad_token",
                                  "the token is missing or unknown, or its sandbox has ended");
    if (call->instance.text[0])
        return callers & SIDECAR ? (struct reply){0}
                                 : api_request_refuse(403, "wrong_token",
                                                      "this is a sidecar's token, and a person's is needed");
    if (callers == SIDECAR)
        return api_request_refuse(403, "wrong_token",
                                  "this is the operator's token or a user's, and a sidecar needs its own, "
                                  "from `postern token NAME`");
    if (!(call->caller.roles & callers))
        return api_request_refuse(403, "forbidden", "%s has no role that permits this", call->caller.name);
    call->only_owner = call->caller.roles & call->route->for_all ? NULL : call->caller.name;
    return (struct reply){0};
}

static struct reply authorise(struct api_request *call)
{
    struct reply reply = check_caller(call);

    call->gateway->counts.refused_calls += reply.status != 0;
    return reply;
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
    char *text =
        reply.body && !reply.content_type ? json_dumps(reply.body, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;

    if (reply.body && reply.content_type)
        server_answer(exchange, reply.status, reply.content_type, slice_of(json_string_value(reply.body)));
    else if (text)
        server_answer(exchange, reply.status, "application/json", slice_of(text));
    else if (reply.error)
        server_refuse(exchange, reply.status, reply.error, reply.text);
    else
        server_refuse(exchange, 503, "overloaded", "it is out of memory");
    json_decref(reply.body);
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

static void serve(struct exchange *exchange);
static void answer_held(struct gateway *gateway);

static void on_job_done(struct job *done)
{
    struct api_job *job = CONTAINER_OF(done, struct api_job, job);
    struct api_request *call = job->call;

    job->is_done = true;
    if (call && call->exchange->state == EXCHANGE_HELD && !done->is_cancelled) {
        struct gateway *gateway = call->gateway;

        serve(call->exchange);
        answer_held(gateway);
    }
    if (job->call)
        job->call->job = NULL;
    job->release(job);
}

static void start_job(struct api_request *call)
{
    call->job->call = call;
    call->job->job.on_done = on_job_done;
    if (call->job->job.run)
        jobs_add(&call->gateway->jobs, &call->job->job);
}

static void serve(struct exchange *exchange)
{
    struct api_request *call = exchange->data;
    struct gateway *gateway = call->gateway;

    router_begin(gateway, call->route->durability);
    struct reply reply = authorise(call);
    if (!reply.status)
        reply = call->route->handle(call);
    if (call->job && !call->job->call)
        start_job(call);

    bool holds = !call->has_timed_out && reply.can_wait && call->wait > 0;
    bool is_new_hold = holds && exchange->state != EXCHANGE_HELD;
    json_int_t held_ms = is_new_hold && !call->job ? 1000 * (json_int_t)call->wait : 0;
    if (call->instance.text[0] && call->route->callers == SIDECAR && reply.status == 200)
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
    for (int is_for_people = json_object_size(gateway->instances_to_notify) == 0; is_for_people <= 1;
         is_for_people++) {
        for (struct link *link = held->next; link != held;) {
            struct exchange *exchange = CONTAINER_OF(link, struct exchange, link);
            const struct api_request *call = exchange->data;

            link = link->next;
            if (!call->job &&
                (is_for_people ? !call->instance.text[0]
                               : json_object_get(gateway->instances_to_notify, call->instance.text) != NULL))
                serve(exchange);
        }
    }
    gateway->has_changed = false;
    json_object_clear(gateway->instances_to_notify);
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
    struct reply reply = callers_read_head(call, &request->head);
    if (reply.status)
        return reply;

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
        *call = (struct api_request){gateway, exchange};
    struct reply reply = call ? read_head(call, request) : api_request_answer(NULL);
    if (reply.status)
        send_reply(exchange, reply);
}

static void on_body(struct exchange *exchange, struct slice body)
{
    struct api_request *call = exchange->data;
    struct gateway *gateway = call->gateway;

    call->body =
        body.length > 0 ? json_loadb(body.data, body.length, JSON_REJECT_DUPLICATES, NULL) : json_object();
    if (json_is_object(call->body))
        serve(exchange);
    else
        server_refuse(exchange, 400, "bad_request", "the body is not a JSON object");
    if (exchange->data && !call->job) {
        json_decref(call->body);
        call->body = NULL;
    }
    answer_held(gateway);
}

static void on_hold_timeout(struct exchange *exchange)
{
    struct api_request *call = exchange->data;

    call->has_timed_out = true;
    if (call->job)
        server_refuse(exchange, 503, "overloaded", "it takes too long: try again, or ask for less");
    else
        serve(exchange);
}

static void on_abandoned(struct exchange *exchange)
{
    struct api_request *call = exchange->data;

    if (!call->instance.text[0] || count_holds(exchange->server, call->instance.text) > 0)
        return;
    router_begin(call->gateway, DURABILITY_NORMAL);
    sandbox_table_disconnect_after(call->gateway->database, call->instance.text, GRACE_MS);
    sandboxes_end_if_dead(call->gateway, call->instance.text);
    router_commit(call->gateway);
}

static void on_closed(struct exchange *exchange)
{
    struct api_request *call = exchange->data;

    if (call && call->job) {
        call->job->call = NULL;
        call->job->job.is_cancelled = true;
    }
    json_decref(call ? call->body : NULL);
    free(call);
    exchange->data = NULL;
}

const struct server_hooks router_hooks = {.on_closed = on_closed,
                                          .on_head = on_head,
                                          .on_body = on_body,
                                          .on_hold_timeout = on_hold_timeout,
                                          .on_abandoned = on_abandoned};
