#include "proxy/control/approvals.h"

#include "approval/client/messages.h"
#include "base/clock.h"
#include "base/notice.h"
#include "channel/channel.h"
#include "proxy/log/records.h"

#include <string.h>

/* The least time between two reports, so that a sandbox cannot keep the gateway busy. */
#define NEW_REQUEST_PAUSE_MS 10
#define NEW_COUNT_PAUSE_MS 250

#define CATCH_UP_MS 500

static uint64_t now(void)
{
    return clock_ms(CLOCK_BOOTTIME);
}

static void on_report_due(uv_timer_t *timer)
{
    struct approvals *approvals = CONTAINER_OF(timer, struct approvals, report);
    struct audit_log *log = approvals->log;

    approvals->reported_at = uv_now(timer->loop);
    if (approvals->sync.remote) {
        gateway_sync_report(&approvals->sync, messages_undecided(&approvals->grants));
        return;
    }
    /* Reports must not crowd records out of the queue. */
    if (pool_bytes(&log->queue).length > CHANNEL_LINE_MAX) {
        uv_timer_start(timer, on_report_due, NEW_COUNT_PAUSE_MS, 0);
        return;
    }
    json_t *report =
        json_pack("{ss so}", "type", "requests", "requests", messages_undecided(&approvals->grants));
    char *text = json_dumps(report, JSON_COMPACT);
    if (text) {
        size_t length = strlen(text);
        text[length] = '\n';
        audit_log_add_line(log, (struct slice){text, length + 1});
    }
    free(text);
    json_decref(report);
}

static void report_after(struct approvals *approvals, uint64_t pause)
{
    uv_timer_t *timer = &approvals->report;
    uint64_t since = uv_now(timer->loop) - approvals->reported_at;
    uint64_t wait = since < pause ? pause - since : 0;

    if (!uv_is_active((uv_handle_t *)timer) || wait < uv_timer_get_due_in(timer))
        uv_timer_start(timer, on_report_due, wait, 0);
}

static bool is_catching_up(const struct approvals *approvals)
{
    return uv_is_active((const uv_handle_t *)&approvals->catch_up);
}

uint64_t approvals_timeout_ms(const struct approvals *approvals)
{
    /* Catching up has a deadline of its own, which must come first. */
    return is_catching_up(approvals) ? 2 * (uint64_t)CATCH_UP_MS
                                     : 1000 * (uint64_t)approvals->policy->approval_wait;
}

void approvals_stop_waiting(struct approvals *approvals, struct approval_waiter *waiter)
{
    if (!list_is_linked(&waiter->link))
        return;
    list_remove(&waiter->link);
    struct grant_entry *entry =
        grant_table_find(&approvals->grants, waiter->host, waiter->port, waiter->line, now());
    if (entry && entry->waiting > 0) {
        entry->waiting--;
        report_after(approvals, NEW_COUNT_PAUSE_MS);
    }
}

static struct grant_entry *raise_request(struct approvals *approvals, const struct approval_waiter *waiter)
{
    struct random_id random = random_id();
    struct request_id id;

    INVARIANT(request_id_parse(slice_of(random.text), &id));
    return grant_table_raise(&approvals->grants, waiter->host, waiter->port, waiter->line, id, now());
}

bool approvals_must_decide(struct approvals *approvals, const struct hostname *host, uint16_t port,
                           struct verdict verdict)
{
    const struct grant_entry *entry =
        verdict.would_deny ? grant_table_find(&approvals->grants, host, port, NULL, now()) : NULL;

    if (entry)
        return entry->decision == DECISION_DENY;
    return verdict.reason == REASON_NOT_ALLOWED && approvals->has_gateway &&
           policy_prompts(approvals->policy) && hostname_may_be_public(host);
}

struct approval_answer approvals_ask(struct approvals *approvals, struct approval_waiter *waiter,
                                     bool can_wait)
{
    static const char too_many[] =
        "the name is not on the allowlist, and the sandbox has too many requests for another";
    struct grant_entry *entry =
        grant_table_find(&approvals->grants, waiter->host, waiter->port, waiter->line, now());

    if (!entry && is_catching_up(approvals)) {
        list_append(&approvals->waiting, &waiter->link);
        return (struct approval_answer){.must_wait = true};
    }
    if (!entry && !(entry = raise_request(approvals, waiter)))
        return (struct approval_answer){.refusal = refusal_of(REASON_NOT_ALLOWED, too_many)};
    if (entry->decision == DECISION_NONE) {
        report_after(approvals, entry->attempts == 0 ? NEW_REQUEST_PAUSE_MS : NEW_COUNT_PAUSE_MS);
        if (entry->attempts < UINT32_MAX)
            entry->attempts++;
        if (can_wait && approvals_timeout_ms(approvals) > 0) {
            entry->waiting++;
            list_append(&approvals->waiting, &waiter->link);
            return (struct approval_answer){.must_wait = true, .request = entry->id};
        }
    }
    struct verdict verdict = decision_verdict(entry->decision, waiter->host);
    grant_entry_use(entry);
    return (struct approval_answer){
        .refusal = refusal_of(verdict.reason, NULL),
        .request = entry->id,
        .grant = entry->decision,
        .allowed = verdict.allowed,
    };
}

/* Those that wait for the decision's name, or all. They are set aside first, as some may queue again. */
static void wake_waiters(struct approvals *approvals, const struct decision *decision)
{
    struct link due;

    list_init(&due);
    for (struct link *link = approvals->waiting.next; link != &approvals->waiting;) {
        struct approval_waiter *waiter = CONTAINER_OF(link, struct approval_waiter, link);
        link = link->next;
        if (!decision || (waiter->port == decision->port && hostname_equals(waiter->host, &decision->host) &&
                          request_line_equals(waiter->line, &decision->line))) {
            list_remove(&waiter->link);
            list_append(&due, &waiter->link);
        }
    }
    for (struct link *link; (link = list_pop(&due));) {
        struct approval_waiter *waiter = CONTAINER_OF(link, struct approval_waiter, link);
        waiter->on_change(waiter);
    }
}

void approvals_apply(struct approvals *approvals, const struct decision *decision)
{
    enum grant_table_result result = approvals->has_gateway
                                         ? grant_table_apply(&approvals->grants, decision, now())
                                         : GRANT_TABLE_UNCHANGED;

    if (result == GRANT_TABLE_FULL)
        notice("the decision on %s is lost: a sandbox can hold %d. Revoke some", decision->host.text,
               GRANT_TABLE_ENTRIES_MAX);
    if (result == GRANT_TABLE_APPLIED) {
        records_approval(approvals->log, decision, approvals->policy->audits_paths);
        wake_waiters(approvals, decision);
        report_after(approvals, NEW_COUNT_PAUSE_MS);
    }
    /* Whatever the grant table says: a stream outlives the grant that let it through. */
    if (decision->kind == DECISION_REVOKE)
        approvals->on_revoked(approvals, &decision->id);
}

static bool on_decision(struct gateway_sync *sync, const struct decision *decision)
{
    approvals_apply(CONTAINER_OF(sync, struct approvals, sync), decision);
    return true;
}

void approvals_forget(struct approvals *approvals)
{
    size_t before = approvals->grants.count;

    grant_table_forget_decisions(&approvals->grants);
    if (approvals->grants.count < before)
        records_event(approvals->log, "approvals_void");
    approvals->on_revoked(approvals, NULL);
}

static bool on_token_refused(struct gateway_sync *sync)
{
    approvals_forget(CONTAINER_OF(sync, struct approvals, sync));
    return true;
}

static void end_catching_up(uv_timer_t *timer)
{
    uv_timer_stop(timer);
    wake_waiters(CONTAINER_OF(timer, struct approvals, catch_up), NULL);
}

static void on_caught_up(struct gateway_sync *sync)
{
    struct approvals *approvals = CONTAINER_OF(sync, struct approvals, sync);

    if (is_catching_up(approvals))
        end_catching_up(&approvals->catch_up);
}

static void on_stop(struct gateway_sync *sync, const char *by)
{
    struct approvals *approvals = CONTAINER_OF(sync, struct approvals, sync);

    approvals->on_stop(approvals, by);
}

static void on_summary_due(struct gateway_sync *sync)
{
    const struct approvals *approvals = CONTAINER_OF(sync, struct approvals, sync);

    gateway_sync_summarise(sync, approvals->describe_traffic(approvals));
}

void approvals_follow_policy(struct approvals *approvals)
{
    const struct policy *policy = approvals->policy;
    bool had_requests = approvals->grants.count > 0;

    approvals->grants.grant_ttl = policy->temporary_grant_ttl;
    grant_table_withdraw_needless(&approvals->grants, policy);
    if (approvals->sync.remote) {
        gateway_sync_follow_policy(&approvals->sync, policy);
        if (policy_prompts(policy))
            gateway_sync_wake(&approvals->sync);
    }
    if (had_requests)
        report_after(approvals, NEW_REQUEST_PAUSE_MS);
}

bool approvals_start(struct approvals *approvals, uv_loop_t *loop, struct gateway_endpoint *gateway,
                     const union socket_address *dns_server, struct error *error)
{
    static const struct gateway_sync_hooks hooks = {.on_decision = on_decision,
                                                    .on_token_refused = on_token_refused,
                                                    .on_caught_up = on_caught_up,
                                                    .on_stop = on_stop,
                                                    .on_summary_due = on_summary_due};

    approvals->grants.grant_ttl = approvals->policy->temporary_grant_ttl;
    list_init(&approvals->waiting);
    uv_timer_init(loop, &approvals->report);
    uv_timer_init(loop, &approvals->catch_up);
    if (!gateway)
        return true;
    if (!gateway_endpoint_start(gateway, loop, dns_server, error))
        return false;
    approvals->sync = (struct gateway_sync){
        .hooks = &hooks,
        .remote = gateway,
        .policy_summary = gateway_sync_policy_summary(approvals->policy),
        .summary = {summary_facts_json(&(struct summary_facts){.base_digest = approvals->base_digest}),
                    true}};
    approvals->log->summary = &approvals->sync.summary;
    gateway_sync_start(&approvals->sync, approvals->policy);
    if (policy_prompts(approvals->policy))
        uv_timer_start(&approvals->catch_up, end_catching_up, CATCH_UP_MS, 0);
    gateway_sync_wake(&approvals->sync);
    return true;
}

void approvals_stop(struct approvals *approvals)
{
    if (approvals->sync.remote) {
        approvals->log->summary = NULL;
        uv_timer_stop(&approvals->report); /* the loop runs on, for the last summary */
        uv_timer_stop(&approvals->catch_up);
        gateway_sync_stop(&approvals->sync);
    }
    grant_table_free(&approvals->grants);
}
