#include "proxy/control/approvals.h"

#include "approval/client/messages.h"
#include "base/clock.h"
#include "program/message.h"
#include "proxy/core/admission.h"
#include "proxy/log/records.h"

#include <string.h>

/* The least time between two reports, so that a sandbox cannot keep the gateway busy. */
#define NEW_REQUEST_PAUSE_MS 10
#define NEW_COUNT_PAUSE_MS 250

#define CATCH_UP_MS 500

/* A client's FIN queues behind what it has sent, so with a longer body we could not see that it has left. */
#define WAITING_BODY_MAX (32 * KIB)

static uint64_t now(void)
{
    return clock_ms(CLOCK_BOOTTIME);
}

static void on_report_due(uv_timer_t *timer)
{
    struct approvals *approvals = CONTAINER_OF(timer, struct approvals, report);
    struct audit_log *log = &approvals->proxy->log;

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
                                     : 1000 * (uint64_t)approvals->proxy->policy->approval_wait;
}

static void start_waiting(struct connection *conn)
{
    list_append(&conn->proxy->approvals.waiting, &conn->in_waiting);
    connection_enter(conn, CONNECTION_WAITING);
    connection_advance(conn); /* the client may have closed already */
}

void approvals_stop_waiting(struct connection *conn)
{
    struct approvals *approvals = &conn->proxy->approvals;

    if (!list_is_linked(&conn->in_waiting))
        return;
    list_remove(&conn->in_waiting);
    struct grant_entry *entry = grant_table_find(&approvals->grants, &conn->host, conn->port, now());
    if (entry && entry->waiting > 0) {
        entry->waiting--;
        report_after(approvals, NEW_COUNT_PAUSE_MS);
    }
}

static struct grant_entry *raise_request(struct approvals *approvals, const struct connection *conn)
{
    struct random_id random = random_id();
    struct request_id id;

    INVARIANT(request_id_parse(slice_of(random.text), &id));
    return grant_table_raise(&approvals->grants, &conn->host, conn->port, id, now());
}

bool approvals_has_a_say(const struct connection *conn, struct verdict verdict)
{
    struct approvals *approvals = &conn->proxy->approvals;
    const struct grant_entry *entry =
        verdict.would_deny ? grant_table_find(&approvals->grants, &conn->host, conn->port, now()) : NULL;

    if (entry)
        return entry->decision == DECISION_DENY;
    return verdict.reason == REASON_NOT_ALLOWED && approvals->has_gateway &&
           policy_prompts(conn->proxy->policy) && hostname_may_be_public(&conn->host);
}

static bool can_wait(const struct connection *conn)
{
    return approvals_timeout_ms(&conn->proxy->approvals) > 0 &&
           (conn->is_connect ||
            (conn->up.body.framing == HTTP_BY_LENGTH && conn->up.body.length <= WAITING_BODY_MAX));
}

void approvals_judge(struct connection *conn)
{
    struct approvals *approvals = &conn->proxy->approvals;
    struct grant_entry *entry = grant_table_find(&approvals->grants, &conn->host, conn->port, now());

    conn->request = (struct request_id){0};
    if (!entry && is_catching_up(approvals)) {
        start_waiting(conn);
        return;
    }
    if (!entry && !(entry = raise_request(approvals, conn))) {
        connection_end(
            conn,
            refusal_of(REASON_NOT_ALLOWED,
                       "the name is not on the allowlist, and the sandbox has too many requests for another"),
            NULL);
        return;
    }
    conn->request = entry->id;
    if (entry->decision == DECISION_NONE) {
        report_after(approvals, entry->attempts == 0 ? NEW_REQUEST_PAUSE_MS : NEW_COUNT_PAUSE_MS);
        entry->attempts += entry->attempts < UINT32_MAX;
    }

    struct verdict verdict = decision_verdict(entry->decision, &conn->host);
    if (!verdict.reason) {
        conn->grant = entry->decision;
        admission_resolve(conn, verdict.allowed);
    } else if (entry->decision == DECISION_NONE && can_wait(conn)) {
        entry->waiting++;
        start_waiting(conn);
    } else {
        connection_end(conn, refusal_of(verdict.reason, NULL), NULL);
    }
}

/* Those that wait for the decision's name, or all. They are set aside first, as some may come back to wait.
 */
static void judge_again(struct approvals *approvals, const struct decision *decision)
{
    struct link due;

    list_init(&due);
    for (struct link *link = approvals->waiting.next; link != &approvals->waiting;) {
        struct connection *conn = CONTAINER_OF(link, struct connection, in_waiting);
        link = link->next;
        if (!decision || (conn->port == decision->port && hostname_equals(&conn->host, &decision->host))) {
            list_remove(&conn->in_waiting);
            list_append(&due, &conn->in_waiting);
        }
    }
    for (struct link *link; (link = list_pop(&due));)
        approvals_judge(CONTAINER_OF(link, struct connection, in_waiting));
}

void approvals_apply(struct approvals *approvals, const struct decision *decision)
{
    enum grant_table_result result = approvals->has_gateway
                                         ? grant_table_apply(&approvals->grants, decision, now())
                                         : GRANT_TABLE_UNCHANGED;

    if (result == GRANT_TABLE_FULL)
        message("the decision on %s is lost: a sandbox can hold %d. Revoke some", decision->host.text,
                GRANT_TABLE_ENTRIES_MAX);
    if (result == GRANT_TABLE_APPLIED) {
        records_approval(&approvals->proxy->log, decision);
        judge_again(approvals, decision);
        report_after(approvals, NEW_COUNT_PAUSE_MS);
    }
    /* Whatever the grant table says: a connection outlives the grant that let it through. */
    if (decision->kind == DECISION_REVOKE)
        connection_close_granted(approvals->proxy, &decision->id);
}

static bool on_decision(struct gateway_sync *sync, const struct decision *decision)
{
    approvals_apply(CONTAINER_OF(sync, struct approvals, sync), decision);
    return true;
}

void approvals_forget(struct approvals *approvals)
{
    size_t before = approvals->grants.count;
    struct audit_record record;

    grant_table_forget_decisions(&approvals->grants);
    if (approvals->grants.count < before) {
        audit_log_begin(&approvals->proxy->log, &record, "approvals_void");
        audit_log_add(&approvals->proxy->log, &record, AUDIT_ORDINARY);
    }
    connection_close_granted(approvals->proxy, NULL);
}

static bool on_disowned(struct gateway_sync *sync)
{
    approvals_forget(CONTAINER_OF(sync, struct approvals, sync));
    return true;
}

static void end_catching_up(uv_timer_t *timer)
{
    uv_timer_stop(timer);
    judge_again(CONTAINER_OF(timer, struct approvals, catch_up), NULL);
}

static void on_caught_up(struct gateway_sync *sync)
{
    struct approvals *approvals = CONTAINER_OF(sync, struct approvals, sync);

    if (is_catching_up(approvals))
        end_catching_up(&approvals->catch_up);
}

void approvals_follow_policy(struct approvals *approvals)
{
    const struct policy *policy = approvals->proxy->policy;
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

bool approvals_start(struct approvals *approvals, struct proxy *proxy, const struct options *options,
                     struct error *error)
{
    static const struct gateway_sync_hooks hooks = {on_decision, on_disowned, on_caught_up};

    approvals->proxy = proxy;
    approvals->grants = (struct grant_table){.remembers_denials = !options->forgets_denials,
                                             .grant_ttl = proxy->policy->temporary_grant_ttl};
    list_init(&approvals->waiting);
    uv_timer_init(&proxy->loop, &approvals->report);
    uv_timer_init(&proxy->loop, &approvals->catch_up);
    approvals->has_gateway = options->asks || options->gateway;
    if (!options->gateway)
        return true;
    if (!gateway_endpoint_start(options->gateway, &proxy->loop, options->has_dns ? &options->dns : NULL,
                                error))
        return false;
    approvals->sync =
        (struct gateway_sync){&hooks, options->gateway, gateway_sync_policy_summary(proxy->policy)};
    gateway_sync_start(&approvals->sync);
    if (!policy_prompts(proxy->policy))
        return true;
    uv_update_time(&proxy->loop);
    uv_timer_start(&approvals->catch_up, end_catching_up, CATCH_UP_MS, 0);
    gateway_sync_wake(&approvals->sync);
    return true;
}

void approvals_stop(struct approvals *approvals)
{
    if (approvals->sync.remote)
        gateway_sync_stop(&approvals->sync);
    grant_table_free(&approvals->grants);
}
