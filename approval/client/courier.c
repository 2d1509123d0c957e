#include "approval/client/courier.h"

#include "approval/client/messages.h"
#include "common/lines.h"
#include "common/message.h"
#include "common/random_id.h"

#include <stdio.h>
#include <string.h>

#define BACK_OFF_FIRST_MS 100
#define BACK_OFF_MAX_MS 5000
#define IDLE_POLL_MS 1000 /* between polls that bring nothing, for a gateway that does not hold them */
#define FAREWELL_MS 1000
#define UNAUTHORIZED 401

json_t *courier_terms(const struct policy *policy)
{
    return json_pack("{si so}", "temporary_grant_ttl", (int)policy->temporary_grant_ttl, "allow_domains",
                     messages_allow_rules(policy));
}

void courier_renew_terms(struct courier *courier, const struct policy *policy)
{
    json_decref(courier->terms);
    courier->terms = courier_terms(policy);
    json_object_set_new(courier->terms, "withdraw_others", json_true());
}

static const char *own_token(const struct courier *courier)
{
    return courier->enrolment ? json_text(courier->enrolment, "token") : NULL;
}

static void cancel_calls(struct courier *courier)
{
    call_cancel(courier->poll);
    call_cancel(courier->report);
    courier->poll = courier->report = NULL;
}

static void on_pause_over(uv_timer_t *timer)
{
    courier_wake(CONTAINER_OF(timer, struct courier, pause));
}

/* The random part keeps the sidecars of a gateway that restarts from all coming back at once. */
static void back_off(struct courier *courier, const char *failure)
{
    uint64_t wait = courier->back_off_ms ? courier->back_off_ms : BACK_OFF_FIRST_MS;

    if (strcmp(failure, courier->complaint) != 0)
        message("the gateway at %s fails: %s. Requests wait for it, and nothing new is granted",
                courier->remote->url, failure);
    snprintf(courier->complaint, sizeof courier->complaint, "%s", failure);
    cancel_calls(courier);
    courier->is_in_step = false;
    courier->must_report = courier->requests != NULL;
    courier->back_off_ms = 2 * wait < BACK_OFF_MAX_MS ? 2 * wait : BACK_OFF_MAX_MS;
    uv_timer_start(&courier->pause, on_pause_over, wait - uv_hrtime() / 1000 % (wait / 2), 0);
}

/* Returns whether the call went well. */
static bool check(struct courier *courier, const struct call_result *result)
{
    if (result->status == UNAUTHORIZED && courier->hooks->on_disowned(courier)) {
        courier->revision = 0;
        courier->is_enrolled = false;
    }
    if (result->failure[0])
        back_off(courier, result->failure);
    return !result->failure[0];
}

static void place(struct courier *courier, struct call **call, struct call_plan plan, call_callback *on_done)
{
    *call = call_start(courier->remote, plan, on_done, courier);
    if (!*call)
        back_off(courier, "out of memory");
}

static void on_reported(void *owner, const struct call_result *result);

/* Reports follow the first poll, so that they ask nothing that has been decided meanwhile. */
static void send_report(struct courier *courier)
{
    if (!courier->is_in_step || courier->report)
        return;
    if (!courier->must_report) {
        if (courier->complaint[0])
            message("the gateway at %s answers again", courier->remote->url);
        courier->complaint[0] = '\0';
        courier->back_off_ms = 0;
        return;
    }

    json_t *body = json_copy(courier->terms);
    json_object_set(body, "requests", courier->requests);
    if (courier->freeze)
        json_object_set(body, "frozen", courier->freeze);
    courier->must_report = false;
    place(courier, &courier->report,
          (struct call_plan){"PUT", "/v1/sidecar/requests", body, own_token(courier)}, on_reported);
}

static void on_reported(void *owner, const struct call_result *result)
{
    struct courier *courier = owner;

    courier->report = NULL;
    if (check(courier, result))
        send_report(courier);
}

/* One garbled decision spoils them all. Returns the fault, or NULL. */
static const char *take_rulings(struct courier *courier, json_t *answer)
{
    json_t *rulings = json_object_get(answer, "decisions");
    json_t *revision = json_object_get(answer, "revision");
    struct ruling ruling;
    bool is_sound = json_is_array(rulings) && json_is_integer(revision) && json_integer_value(revision) >= 0;

    for (size_t i = 0; is_sound && i < json_array_size(rulings); i++)
        is_sound = messages_read_ruling(json_array_get(rulings, i), &ruling);
    if (!is_sound)
        return "its decisions are garbled";

    for (size_t i = 0; i < json_array_size(rulings); i++) {
        if (!messages_read_ruling(json_array_get(rulings, i), &ruling) ||
            !courier->hooks->on_ruling(courier, &ruling))
            return "its decisions come faster than the sidecar takes them";
    }
    courier->revision = json_integer_value(revision);
    return NULL;
}

static void on_polled(void *owner, const struct call_result *result)
{
    struct courier *courier = owner;
    json_int_t before = courier->revision;
    bool was_held = courier->is_in_step;
    uint64_t took = uv_now(courier->remote->loop) - courier->polled_at;

    courier->poll = NULL;
    if (check(courier, result)) {
        const char *fault = take_rulings(courier, result->body);
        bool is_idle = was_held && courier->revision == before && took < IDLE_POLL_MS;
        courier->is_in_step = true;
        uv_timer_start(&courier->pause, on_pause_over, is_idle ? IDLE_POLL_MS - took : 0, 0);
        if (fault)
            back_off(courier, fault);
        else if (courier->hooks->on_verdict && json_is_object(json_object_get(result->body, "verdict")))
            courier->hooks->on_verdict(courier, json_object_get(result->body, "verdict"));
        send_report(courier);
    }
    if (courier->hooks->on_caught_up)
        courier->hooks->on_caught_up(courier);
}

static void on_enrolled(void *owner, const struct call_result *result)
{
    struct courier *courier = owner;

    courier->poll = NULL;
    courier->is_enrolled = check(courier, result);
    if (courier->is_enrolled)
        courier_wake(courier);
}

void courier_wake(struct courier *courier)
{
    unsigned wait = courier->is_in_step ? MESSAGES_WAIT_MAX : 0;
    char route[96];

    uv_timer_stop(&courier->pause);
    if (courier->poll)
        return;
    if (courier->enrolment && !courier->is_enrolled) {
        place(courier, &courier->poll,
              (struct call_plan){"PUT", courier->sandbox_route, json_incref(courier->enrolment)},
              on_enrolled);
        return;
    }
    snprintf(route, sizeof route, "/v1/sidecar/decisions?after=%lld&wait=%u", courier->revision, wait);
    courier->polled_at = uv_now(courier->remote->loop);
    place(courier, &courier->poll, (struct call_plan){"GET", route, NULL, own_token(courier), wait},
          on_polled);
}

void courier_start(struct courier *courier)
{
    uv_timer_init(courier->remote->loop, &courier->pause);
}

void courier_enrol(struct courier *courier, const char *name, const char *instance, bool is_local)
{
    courier->enrolment = json_pack("{ss ss sb}", "name", name, "token", random_id().text, "local", is_local);
    INVARIANT(courier->enrolment != NULL); /* or it would speak with the operator's token */
    snprintf(courier->sandbox_route, sizeof courier->sandbox_route, "/v1/sandboxes/%s", instance);
}

void courier_report(struct courier *courier, json_t *requests)
{
    json_decref(courier->requests);
    courier->requests = requests;
    courier->must_report = true;
    if (!uv_is_active((uv_handle_t *)&courier->pause))
        courier_wake(courier);
    send_report(courier);
}

void courier_report_freeze(struct courier *courier, json_t *freeze)
{
    json_decref(courier->freeze);
    courier->freeze = json_incref(freeze);
    courier_report(courier, courier->requests ? json_incref(courier->requests) : json_array());
}

static void part(struct courier *courier)
{
    cancel_calls(courier);
    uv_close((uv_handle_t *)&courier->pause, NULL);
    remote_stop(courier->remote);
}

static void on_farewell(void *owner, const struct call_result *result)
{
    struct courier *courier = owner;

    (void)result;
    courier->poll = NULL;
    part(courier);
}

static void on_farewell_overdue(uv_timer_t *timer)
{
    part(CONTAINER_OF(timer, struct courier, pause));
}

void courier_stop(struct courier *courier)
{
    cancel_calls(courier);
    if (courier->is_enrolled)
        courier->poll = call_start(courier->remote, (struct call_plan){"DELETE", courier->sandbox_route},
                                   on_farewell, courier);
    if (courier->poll)
        uv_timer_start(&courier->pause, on_farewell_overdue, FAREWELL_MS, 0);
    else
        part(courier);
    json_decref(courier->terms);
    json_decref(courier->enrolment);
    json_decref(courier->freeze);
    json_decref(courier->requests);
}
