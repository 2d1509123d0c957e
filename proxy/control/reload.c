#include "proxy/control/reload.h"

#include "config/keys.h"
#include "proxy/control/capacity.h"
#include "proxy/core/admission.h"
#include "proxy/log/records.h"

static struct verdict decide_again(const struct stream *stream, struct target *target)
{
    INVARIANT(target_parse(slice_of(stream_host(stream)), stream->target.port, target).reason == REASON_NONE);
    return policy_decide(stream->proxy->policy, target,
                         stream->target.is_tunnel ? PROTOCOL_TUNNEL : PROTOCOL_HTTP);
}

/* A grant holds for as long as the policy would still ask. */
static struct refusal check_verdict(const struct stream *stream, struct verdict verdict)
{
    const struct policy *policy = stream->proxy->policy;
    bool is_granted = stream->verdict.grant != DECISION_NONE && policy_prompts(policy);

    if (verdict.reason && !(verdict.reason == REASON_NOT_ALLOWED && is_granted))
        return refusal_of(verdict.reason, "the reloaded policy forbids it");
    if (verdict.protocol != stream->verdict.protocol && verdict.protocol != PROTOCOL_OTHER)
        return refusal_of(REASON_PORT_NOT_ALLOWED, "the reloaded policy opens the port for another protocol");
    if (stream->target.has_ech && policy->ech == ECH_DENY)
        return refusal_of(REASON_ECH_DENIED, NULL);
    return NO_REFUSAL;
}

static void check_again(struct stream *stream)
{
    struct target target;
    struct verdict verdict = decide_again(stream, &target);

    if (stream->step->state == STREAM_WAITING) {
        approvals_stop_waiting(&stream->proxy->approvals, &stream->wait.approval);
        stream->verdict.request = (struct request_id){0};
        admission_follow(stream, verdict);
        return;
    }
    struct refusal refusal = check_verdict(stream, verdict);
    stream->verdict.rule = verdict.rule;
    if (!refusal.reason) {
        stream->verdict.service = verdict.service;
        stream->verdict.would_deny = verdict.would_deny;
        stream->verdict.is_from_reload = true;
        refusal = stream->origin ? admission_check_origin(stream) : NO_REFUSAL;
    }
    if (!refusal.reason && !admission_attach_meter(stream))
        refusal = refusal_of(REASON_OVERLOADED, NULL);
    if (refusal.reason)
        stream_cut(stream, refusal);
}

void reload_apply(struct proxy *proxy, struct policy *fresh)
{
    struct policy old = *proxy->policy;

    *proxy->policy = *fresh;
    proxy->counts.reloads++;
    records_reload(&proxy->log, proxy->policy);
    capacity_set_limits(proxy);
    approvals_follow_policy(&proxy->approvals);
    for (struct link *link = proxy->streams.next; link != &proxy->streams;) {
        struct stream *stream = CONTAINER_OF(link, struct stream, in_proxy);
        link = link->next;
        check_again(stream);
    }
    keys_free_policy(&old); /* only now does no stream point into it */
}
