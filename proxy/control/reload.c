#include "proxy/control/reload.h"

#include "program/message.h"
#include "proxy/control/capacity.h"
#include "proxy/core/admission.h"
#include "proxy/log/records.h"

#include <stdio.h>
#include <sys/stat.h>

static struct verdict decide_again(const struct connection *conn, struct target *target)
{
    INVARIANT(target_parse(slice_of(connection_host(conn)), conn->port, target).reason == REASON_NONE);
    return policy_decide(conn->proxy->policy, target, conn->is_connect ? PROTOCOL_TUNNEL : PROTOCOL_HTTP);
}

/* A grant holds for as long as the policy would still ask. */
static struct refusal find_objection(const struct connection *conn, struct verdict verdict)
{
    const struct policy *policy = conn->proxy->policy;
    bool is_granted = conn->grant != DECISION_NONE && policy_prompts(policy);

    if (verdict.reason && !(verdict.reason == REASON_NOT_ALLOWED && is_granted))
        return refusal_of(verdict.reason, "the reloaded policy forbids it");
    if (verdict.protocol != conn->protocol && verdict.protocol != PROTOCOL_OTHER)
        return refusal_of(REASON_PORT_NOT_ALLOWED, "the reloaded policy opens the port for another protocol");
    if (conn->has_ech && policy->ech == ECH_DENY)
        return refusal_of(REASON_ECH_DENIED, NULL);
    return NO_REFUSAL;
}

static void judge_again(struct connection *conn)
{
    struct target target;
    struct verdict verdict = decide_again(conn, &target);

    if (conn->state == CONNECTION_WAITING) {
        approvals_stop_waiting(conn);
        conn->request = (struct request_id){0};
        admission_follow(conn, verdict);
        return;
    }
    struct refusal refusal = find_objection(conn, verdict);
    conn->rule = verdict.rule;
    if (!refusal.reason) {
        conn->service = verdict.service;
        conn->would_deny = verdict.would_deny;
        conn->has_outlived_a_policy = true;
        refusal = conn->origin ? admission_check_origin(conn) : NO_REFUSAL;
    }
    if (!refusal.reason && !admission_attach_meter(conn))
        refusal = refusal_of(REASON_OVERLOADED, NULL);
    if (refusal.reason)
        connection_cut(conn, refusal);
}

void reload_apply(struct proxy *proxy, struct policy *fresh)
{
    struct policy old = *proxy->policy;

    *proxy->policy = *fresh;
    proxy->counts.reloads++;
    records_reload(proxy);
    capacity_share_out(proxy);
    approvals_follow_policy(&proxy->approvals);
    for (struct link *link = proxy->active.members.next; link != &proxy->active.members;) {
        struct connection *conn = CONTAINER_OF(link, struct connection, in_roster);
        link = link->next;
        if (conn->state > CONNECTION_READING_HEAD && !conn->published)
            judge_again(conn);
    }
    keys_free_policy(&old); /* only now does no connection point into it */
}

static bool can_open(const char *path)
{
    FILE *file = fopen(path, "re");

    return file && fclose(file) == 0;
}

void reload_from_source(struct proxy *proxy, const struct options *options)
{
    struct audit_record record;
    struct policy fresh;
    struct error error = {0};
    const char *path = policy_source_path(&options->source);
    struct stat status;

    /* Opening a pipe would stop every connection until someone wrote to it. */
    if (path && stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        message("\"%s\" is not a regular file, so it cannot be read again", path);
    } else if (options_load_policy(options, &fresh, &error)) {
        reload_apply(proxy, &fresh);
        message("reloaded the policy, with %zu allow and %zu deny rules", proxy->policy->allow.count,
                proxy->policy->deny.count);
        return;
    }
    message_error(&error);
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && !can_open(path))
        message("the sidecar can read only in the folders that the file had at its start: if it has moved, "
                "restart");
    proxy->counts.failed_reloads++;
    audit_log_begin(&proxy->log, &record, "reload_failed");
    audit_log_add(&proxy->log, &record, AUDIT_ORDINARY);
    message("the policy was not reloaded: the old one stays in force");
}
