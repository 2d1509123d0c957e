#include "approval/client/messages.h"
#include "approval/gateway/api/handlers.h"
#include "approval/gateway/look_alikes.h"
#include "approval/gateway/store/freeze_table.h"
#include "approval/gateway/store/request_table.h"
#include "approval/gateway/store/sandbox_table.h"

#define TRAIL_TEXT_MAX 1024
#define PAIRS_ON_THE_LOOP 200 /* of a new name and an allowed one */

/* It looks for look-alikes among a report's new names, before any of their cards is shown. */
struct comparison {
    struct api_job job;
    json_t *hosts;
    json_t *rules;
    json_t *look_alikes;
};

static bool is_valid_violation(const json_t *violation)
{
    static const char *const keys[] = {"time", "reason", "what"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t length = strlen(json_text(violation, keys[i]));
        if (length == 0 || length > TRAIL_TEXT_MAX)
            return false;
    }
    return json_object_size(violation) == COUNT_OF(keys);
}

static bool is_valid_freeze(const json_t *frozen)
{
    const json_t *trail = json_object_get(frozen, "trail");
    struct request_id id;
    bool is_valid = request_id_parse(slice_of(json_text(frozen, "freeze_id")), &id) &&
                    json_number_at(frozen, "violations") > 0 && json_is_array(trail) &&
                    json_array_size(trail) <= MESSAGES_TRAIL_MAX;

    for (size_t i = 0; is_valid && i < json_array_size(trail); i++)
        is_valid = is_valid_violation(json_array_get(trail, i));
    return is_valid;
}

static struct refusal check_report(const json_t *body, const json_t *requests)
{
    const json_t *rules = json_object_get(body, "allow_domains");
    const json_t *frozen = json_object_get(body, "frozen");
    json_int_t ttl = json_number_at(body, "temporary_grant_ttl");
    struct grant_entry request;

    if (ttl < POLICY_GRANT_TTL_MIN || ttl > POLICY_GRANT_TTL_MAX)
        return refusal_of(REASON_BAD_REQUEST, "temporary_grant_ttl must be 30 to 3600");
    if (rules && (!json_is_array(rules) || json_array_size(rules) > MESSAGES_RULES_MAX))
        return refusal_of(REASON_BAD_REQUEST, "allow_domains must be a list of at most 1,000");
    if (!json_is_array(requests) || json_array_size(requests) > GRANT_TABLE_UNDECIDED_MAX)
        return refusal_of(REASON_BAD_REQUEST, "requests and http_requests must be lists of at most 256 "
                                              "together, and each of the second needs a method");
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (!messages_read_request(json_array_get(requests, i), &request) ||
            !(request.line.method[0] || hostname_may_be_public(&request.host)))
            return refusal_of(REASON_BAD_REQUEST, "each request needs request_id, a public host name, port, "
                                                  "attempts and waiting. A method needs a path");
    }
    if (frozen && !is_valid_freeze(frozen))
        return refusal_of(REASON_BAD_REQUEST, "frozen needs freeze_id, violations, and a trail of at most "
                                              "20, each with just time, reason and what");
    return NO_REFUSAL;
}

static void add_card(struct api_request *call, const struct grant_entry *request, json_int_t ttl,
                     const json_t *look_alikes)
{
    struct gateway *gateway = call->gateway;
    const char *resembled =
        request->line.method[0] ? NULL : json_string_value(json_object_get(look_alikes, request->host.text));

    request_table_add(gateway->database, call->instance.text, request, ttl, resembled);
    gateway->has_changed = true;
    gateway->counts.cards++;
    if (gateway->options->webhook && !gateway->database->failure[0]) {
        json_t *sandbox = sandbox_table_get(gateway->database, call->instance.text);

        webhook_announce(gateway->options->webhook, sandbox, request);
        json_decref(sandbox);
    }
}

static void store_report(struct api_request *call, const json_t *requests, const json_t *look_alikes)
{
    struct gateway *gateway = call->gateway;
    const char *instance = call->instance.text;
    bool withdraws = json_is_true(json_object_get(call->body, "withdraw_others"));
    json_int_t ttl = base_policy_cap_ttl(gateway, json_number_at(call->body, "temporary_grant_ttl"));
    json_t *ids = json_array();
    struct grant_entry request;

    for (size_t i = 0; i < json_array_size(requests); i++) {
        INVARIANT(messages_read_request(json_array_get(requests, i), &request));
        json_array_append_new(ids, json_string(request.id.text));
        if (request_table_has(gateway->database, request.id.text))
            gateway->has_changed |= request_table_update_counts(gateway->database, instance, &request);
        else if (request_table_resend_decision(gateway->database, instance, &request))
            gateway_state_notify(gateway, instance); /* the sidecar has restarted, and lost that decision */
        else
            add_card(call, &request, ttl, look_alikes);
    }
    gateway->has_changed |= request_table_retire_others(gateway->database, instance, ids, withdraws);
    gateway->has_changed |= request_table_update_ttl(gateway->database, instance, ttl);
    gateway->has_changed |=
        freeze_table_replace(gateway->database, instance, json_object_get(call->body, "frozen"));
    json_decref(ids);
}

static void compare(struct job *job)
{
    struct comparison *comparison = CONTAINER_OF(job, struct comparison, job.job);

    comparison->look_alikes = look_alikes_find(comparison->hosts, comparison->rules);
}

static void release_comparison(struct api_job *job)
{
    struct comparison *comparison = CONTAINER_OF(job, struct comparison, job);

    json_decref(comparison->hosts);
    json_decref(comparison->rules);
    json_decref(comparison->look_alikes);
    free(comparison);
}

static struct comparison *prepare_comparison(const struct api_request *call, const json_t *requests)
{
    struct database *database = call->gateway->database;
    struct comparison *comparison = calloc(1, sizeof *comparison);

    INVARIANT(comparison != NULL);
    comparison->job.job.run = compare;
    comparison->job.release = release_comparison;
    comparison->hosts = json_array();
    comparison->rules = json_array();
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);

        if (!json_text(request, "method")[0] &&
            !request_table_has(database, json_text(request, "request_id")))
            json_array_append(comparison->hosts, json_object_get(request, "host"));
    }
    if (json_array_size(comparison->hosts) > 0) {
        json_t *granted = request_table_granted_hosts(database, call->instance.text);

        json_array_extend(comparison->rules, json_object_get(call->body, "allow_domains"));
        json_array_extend(comparison->rules, granted);
        json_decref(granted);
    }
    return comparison;
}

static struct reply take_report(struct api_request *call, const json_t *requests)
{
    struct comparison *comparison =
        call->job ? CONTAINER_OF(call->job, struct comparison, job) : prepare_comparison(call, requests);

    if (!call->job &&
        json_array_size(comparison->hosts) * json_array_size(comparison->rules) > PAIRS_ON_THE_LOOP)
        return api_request_await_job(call, &comparison->job);
    if (!call->job)
        compare(&comparison->job.job);
    store_report(call, requests, comparison->look_alikes);
    if (!call->job)
        release_comparison(&comparison->job);
    return api_request_answer(json_object());
}

struct reply reports_put(struct api_request *call)
{
    json_t *requests = messages_join(call->body, "requests", "http_requests");
    struct refusal refusal = check_report(call->body, requests);

    struct reply reply = refusal.reason ? api_request_invalid(refusal.detail) : take_report(call, requests);

    json_decref(requests);
    return reply;
}
