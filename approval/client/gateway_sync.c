#include "approval/client/gateway_sync.h"

#include "approval/client/messages.h"
#include "base/arena.h"
#include "base/json.h"
#include "base/notice.h"
#include "base/random_id.h"
#include "system/file.h"

#include <stdio.h>

#define BACK_OFF_FIRST_MS 100
#define BACK_OFF_MAX_MS 5000
#define IDLE_POLL_MS 1000 /* between polls that bring nothing, for a gateway that does not hold them */
#define END_TIMEOUT_MS 1000
#define FIRST_SUMMARY_MS 1000
#define SUMMARY_MS 5000
#define UNAUTHORIZED 401

json_t *gateway_sync_policy_summary(const struct policy *policy)
{
    return json_pack("{si so}", "temporary_grant_ttl", (int)policy->temporary_grant_ttl, "allow_domains",
                     messages_allow_rules(policy));
}

void gateway_sync_follow_policy(struct gateway_sync *sync, const struct policy *policy)
{
    json_decref(sync->policy_summary);
    sync->policy_summary = gateway_sync_policy_summary(policy);
    json_object_set_new(sync->policy_summary, "withdraw_others", json_true());
    summary_sender_follow_policy(&sync->summary, policy);
}

static const char *own_token(const struct gateway_sync *sync)
{
    return sync->enrolment ? json_text(sync->enrolment, "token") : NULL;
}

static void cancel_calls(struct gateway_sync *sync)
{
    gateway_call_cancel(sync->poll);
    gateway_call_cancel(sync->report);
    sync->poll = sync->report = NULL;
}

static void on_pause_over(uv_timer_t *timer)
{
    gateway_sync_wake(CONTAINER_OF(timer, struct gateway_sync, pause));
}

/* The jitter keeps the sidecars of a gateway that restarts from all coming back at once. */
static void back_off(struct gateway_sync *sync, const char *failure)
{
    uint64_t wait = sync->back_off_ms ? sync->back_off_ms : BACK_OFF_FIRST_MS;

    bool matters = sync->requests || !json_is_true(json_object_get(sync->enrolment, "local"));

    if (matters && strcmp(failure, sync->last_failure) != 0)
        notice("the gateway at %s fails: %s. Requests wait for it, and nothing new is granted",
               sync->remote->url, failure);
    snprintf(sync->last_failure, sizeof sync->last_failure, "%s", matters ? failure : "");
    summary_sender_start_over(&sync->summary);
    cancel_calls(sync);
    sync->is_synced = false;
    sync->must_report = sync->requests != NULL;
    sync->back_off_ms = 2 * wait < BACK_OFF_MAX_MS ? 2 * wait : BACK_OFF_MAX_MS;
    uv_timer_start(&sync->pause, on_pause_over, wait - uv_hrtime() / 1000 % (wait / 2), 0);
}

/* Returns whether the call went well. */
static bool check_result(struct gateway_sync *sync, const struct gateway_call_result *result)
{
    /* The gateway ends a pod that has been silent, and takes it back with its grants when it enrols again. */
    if (result->status == UNAUTHORIZED &&
        (sync->remote->pod_token_path || sync->hooks->on_token_refused(sync))) {
        sync->revision = 0;
        sync->is_enrolled = false;
    }
    if (result->failure[0])
        back_off(sync, result->failure);
    return !result->failure[0];
}

static void start_call(struct gateway_sync *sync, struct gateway_call **call, struct gateway_call_plan plan,
                       gateway_call_callback *on_done)
{
    *call = gateway_call_start(sync->remote, plan, on_done, sync);
    if (!*call)
        back_off(sync, "out of memory");
}

static void on_reported(void *owner, const struct gateway_call_result *result);

/* Reports follow the first poll, so that they ask nothing that has been decided meanwhile. */
static void send_report(struct gateway_sync *sync)
{
    if (!sync->is_synced || sync->report)
        return;
    if (!sync->must_report) {
        if (sync->last_failure[0])
            notice("the gateway at %s answers again", sync->remote->url);
        sync->last_failure[0] = '\0';
        sync->back_off_ms = 0;
        return;
    }

    json_t *body = json_copy(sync->policy_summary);
    messages_keep_apart(body, sync->requests, "requests", "http_requests");
    if (sync->knows_only_names && !sync->has_warned_of_age &&
        json_array_size(json_object_get(body, "http_requests")) > 0) {
        notice("the gateway at %s is too old to ask about single requests, so those are refused: upgrade it",
               sync->remote->url);
        sync->has_warned_of_age = true;
    }
    if (sync->freeze)
        json_object_set(body, "frozen", sync->freeze);
    sync->must_report = false;
    start_call(
        sync, &sync->report,
        (struct gateway_call_plan){"PUT", "/v1/sidecar/requests", .body = body, .token = own_token(sync)},
        on_reported);
}

static void on_reported(void *owner, const struct gateway_call_result *result)
{
    struct gateway_sync *sync = owner;

    sync->report = NULL;
    if (check_result(sync, result))
        send_report(sync);
}

/* If one decision is malformed, none is applied. */
static struct refusal apply_decisions(struct gateway_sync *sync, const json_t *decisions,
                                      const json_t *revision)
{
    struct decision decision;
    bool is_valid =
        json_is_array(decisions) && json_is_integer(revision) && json_integer_value(revision) >= 0;

    for (size_t i = 0; is_valid && i < json_array_size(decisions); i++)
        is_valid = messages_read_decision(json_array_get(decisions, i), &decision);
    if (!is_valid)
        return refusal_of(REASON_BAD_RESPONSE, "its decisions are garbled");

    for (size_t i = 0; i < json_array_size(decisions); i++) {
        if (!messages_read_decision(json_array_get(decisions, i), &decision) ||
            !sync->hooks->on_decision(sync, &decision))
            return refusal_of(REASON_OVERLOADED, "its decisions come faster than the sidecar takes them");
    }
    sync->revision = json_integer_value(revision);
    return NO_REFUSAL;
}

static void on_polled(void *owner, const struct gateway_call_result *result)
{
    struct gateway_sync *sync = owner;
    json_int_t before = sync->revision;
    bool was_held = sync->is_synced;
    uint64_t took = uv_now(sync->remote->loop) - sync->polled_at;

    sync->poll = NULL;
    if (check_result(sync, result)) {
        json_t *decisions = messages_join(result->body, "decisions", "http_decisions");
        struct refusal refusal = apply_decisions(sync, decisions, json_object_get(result->body, "revision"));
        bool is_idle = was_held && sync->revision == before && took < IDLE_POLL_MS;
        json_decref(decisions);
        sync->knows_only_names = !json_object_get(result->body, "http_decisions");
        sync->is_synced = true;
        uv_timer_start(&sync->pause, on_pause_over, is_idle ? IDLE_POLL_MS - took : 0, 0);
        if (refusal.reason)
            back_off(sync, refusal.detail);
        else if (sync->hooks->on_verdict && json_is_object(json_object_get(result->body, "verdict")))
            sync->hooks->on_verdict(sync, json_object_get(result->body, "verdict"));
        if (sync->hooks->on_stop && json_text(result->body, "stopped_by")[0])
            sync->hooks->on_stop(sync, json_text(result->body, "stopped_by"));
        send_report(sync);
        if (!was_held && sync->is_synced)
            sync->hooks->on_summary_due(sync);
    }
    if (sync->hooks->on_caught_up)
        sync->hooks->on_caught_up(sync);
}

static void on_enrolled(void *owner, const struct gateway_call_result *result)
{
    struct gateway_sync *sync = owner;

    sync->poll = NULL;
    sync->is_enrolled = check_result(sync, result);
    if (sync->is_enrolled)
        gateway_sync_wake(sync);
}

/* The kubelet renews the pod's token, so it is read each time. */
static json_t *enrolment_body(const struct gateway_sync *sync)
{
    if (!sync->remote->pod_token_path)
        return json_incref(sync->enrolment);
    struct arena_mark mark = arena_mark();
    json_t *body = json_pack("{ss ss}", "token", own_token(sync), "pod_token",
                             file_read_text(sync->remote->pod_token_path));

    arena_release(mark);
    return body;
}

void gateway_sync_wake(struct gateway_sync *sync)
{
    unsigned wait = sync->is_synced ? MESSAGES_WAIT_MAX : 0;
    char route[96];

    uv_timer_stop(&sync->pause);
    if (sync->poll)
        return;
    if (sync->enrolment && !sync->is_enrolled) {
        start_call(sync, &sync->poll,
                   (struct gateway_call_plan){"PUT", sync->sandbox_route, enrolment_body(sync)}, on_enrolled);
        return;
    }
    snprintf(route, sizeof route, "/v1/sidecar/decisions?after=%lld&wait=%u", sync->revision, wait);
    sync->polled_at = uv_now(sync->remote->loop);
    start_call(sync, &sync->poll,
               (struct gateway_call_plan){"GET", route, .token = own_token(sync), .held_seconds = wait},
               on_polled);
}

static void on_summary_timer(uv_timer_t *timer)
{
    struct gateway_sync *sync = CONTAINER_OF(timer, struct gateway_sync, summary_timer);

    if (sync->is_synced)
        sync->hooks->on_summary_due(sync);
    else if (!uv_is_active((uv_handle_t *)&sync->pause))
        gateway_sync_wake(sync);
}

void gateway_sync_start(struct gateway_sync *sync, const struct policy *policy)
{
    if (sync->remote->pod_token_path) {
        gateway_sync_enrol(sync, "", "", false);
        snprintf(sync->sandbox_route, sizeof sync->sandbox_route, "/v1/sidecar/pod");
    }
    summary_sender_follow_policy(&sync->summary, policy);
    uv_timer_init(sync->remote->loop, &sync->pause);
    uv_timer_init(sync->remote->loop, &sync->summary_timer);
    uv_update_time(sync->remote->loop);
    uv_timer_start(&sync->summary_timer, on_summary_timer, FIRST_SUMMARY_MS, SUMMARY_MS);
}

void gateway_sync_summarise(struct gateway_sync *sync, json_t *traffic)
{
    summary_sender_set_traffic(&sync->summary, traffic);
    if (sync->is_synced)
        summary_sender_send(&sync->summary, sync->remote, own_token(sync));
}

void gateway_sync_enrol(struct gateway_sync *sync, const char *name, const char *instance, bool is_local)
{
    sync->enrolment = json_pack("{ss ss sb}", "name", name, "token", random_id().text, "local", is_local);
    INVARIANT(sync->enrolment != NULL); /* or it would call with the operator's token */
    snprintf(sync->sandbox_route, sizeof sync->sandbox_route, "/v1/sandboxes/%s", instance);
}

void gateway_sync_report(struct gateway_sync *sync, json_t *requests)
{
    json_decref(sync->requests);
    sync->requests = requests;
    sync->must_report = true;
    if (!uv_is_active((uv_handle_t *)&sync->pause))
        gateway_sync_wake(sync);
    send_report(sync);
}

void gateway_sync_report_freeze(struct gateway_sync *sync, json_t *freeze)
{
    json_decref(sync->freeze);
    sync->freeze = json_incref(freeze);
    gateway_sync_report(sync, sync->requests ? json_incref(sync->requests) : json_array());
}

static void close_handles(struct gateway_sync *sync)
{
    cancel_calls(sync);
    summary_sender_free(&sync->summary);
    uv_close((uv_handle_t *)&sync->pause, NULL);
    gateway_endpoint_stop(sync->remote);
    json_decref(sync->enrolment);
}

/* A gateway on this machine finds out by itself. Another goes on listing the sandbox's grants. */
static void end_untold(struct gateway_sync *sync, const char *failure)
{
    if (sync->enrolment && !json_is_true(json_object_get(sync->enrolment, "local")))
        notice("the gateway at %s may not know that the sandbox has ended: %s", sync->remote->url, failure);
    close_handles(sync);
}

static void on_ended(void *owner, const struct gateway_call_result *result)
{
    struct gateway_sync *sync = owner;

    sync->poll = NULL;
    if (result->failure[0])
        end_untold(sync, result->failure);
    else
        close_handles(sync);
}

static void on_end_timeout(uv_timer_t *timer)
{
    end_untold(CONTAINER_OF(timer, struct gateway_sync, pause), "it did not answer within a second");
}

/* A pod ends by falling silent. */
static void send_end(struct gateway_sync *sync)
{
    if (sync->is_enrolled && !sync->remote->pod_token_path)
        sync->poll = gateway_call_start(
            sync->remote, (struct gateway_call_plan){"DELETE", sync->sandbox_route}, on_ended, sync);
    if (!sync->poll)
        close_handles(sync);
}

/* After a call that was on its way, more records may be left. */
static void send_last_records(struct summary_sender *summary)
{
    struct gateway_sync *sync = CONTAINER_OF(summary, struct gateway_sync, summary);

    if (summary->batch || !summary->records.counts ||
        !summary_sender_send(summary, sync->remote, own_token(sync)))
        send_end(sync);
}

static void on_enrolled_at_last(void *owner, const struct gateway_call_result *result)
{
    struct gateway_sync *sync = owner;

    sync->poll = NULL;
    sync->is_enrolled = !result->failure[0];
    if (!sync->is_enrolled)
        end_untold(sync, result->failure);
    else if (!summary_sender_send(&sync->summary, sync->remote, own_token(sync)))
        send_end(sync);
}

void gateway_sync_stop(struct gateway_sync *sync)
{
    bool is_known = sync->is_enrolled || !sync->enrolment;
    bool was_enrolling = !is_known && sync->poll;

    cancel_calls(sync);
    uv_close((uv_handle_t *)&sync->summary_timer, NULL);
    uv_timer_start(&sync->pause, on_end_timeout, END_TIMEOUT_MS, 0);
    json_decref(sync->policy_summary);
    json_decref(sync->freeze);
    json_decref(sync->requests);
    sync->summary.on_sent = send_last_records;
    if (!is_known && (sync->summary.sends_records || was_enrolling))
        sync->poll = gateway_call_start(
            sync->remote, (struct gateway_call_plan){"PUT", sync->sandbox_route, enrolment_body(sync)},
            on_enrolled_at_last, sync);
    if (sync->poll)
        return;
    if (!is_known || !sync->summary.sends_records ||
        !summary_sender_send(&sync->summary, sync->remote, own_token(sync))) {
        sync->summary.on_sent = NULL;
        send_end(sync);
    }
}
