#include "proxy/control/reload.h"

#include "config/keys.h"
#include "proxy/control/capacity.h"
#include "proxy/core/admission.h"
#include "proxy/core/route.h"
#include "proxy/inspection/origins.h"
#include "proxy/log/records.h"

static struct verdict decide_again(const struct stream *stream, struct target *target)
{
    if (stream->target.host_port)
        return policy_decide_host_port(stream->proxy->policy, stream->target.host_port);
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

    /* What has been sent, or made ready to send, has not been judged. */
    if (verdict.is_inspected && !stream->verdict.is_inspected &&
        !(stream->step->state == STREAM_WAITING && stream->target.is_tunnel)) {
        stream_cut(stream, refusal_of(REASON_REQUEST_NOT_ALLOWED,
                                      "the reloaded policy judges each request to this host: connect again"));
        return;
    }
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
        refusal = stream->step->state > STREAM_DIALLING
                      ? route_check_again(stream, &(struct checked_address){0})
                      : NO_REFUSAL;
    }
    if (!refusal.reason && !admission_attach_meter(stream))
        refusal = refusal_of(REASON_OVERLOADED, NULL);
    if (refusal.reason)
        stream_cut(stream, refusal);
    else if (stream->step->on_reload)
        stream->step->on_reload(stream);
}

bool reload_can_enforce(const struct proxy *proxy, const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->secrets.count; i++) {
        if (!policy->secrets.items[i].value || !policy->secrets.items[i].placeholder)
            return error_add(error, "the secret %s has no value", policy->secrets.items[i].name);
    }
    return proxy->tls || !policy_inspects(policy) ||
           error_add(error, "the policy opens TLS, and the sidecar has no certificate authority");
}

bool reload_apply(struct proxy *proxy, struct policy *fresh, struct error *error)
{
    struct policy old = *proxy->policy;

    if (!reload_can_enforce(proxy, fresh, error)) {
        keys_free_policy(fresh);
        return false;
    }

    *proxy->policy = *fresh;
    proxy->counts.reloads++;
    records_reload(&proxy->log, proxy->policy);
    capacity_set_limits(proxy);
    approvals_follow_policy(&proxy->approvals);
    origins_retire_all(proxy);
    for (struct link *link = proxy->streams.next; link != &proxy->streams;) {
        struct stream *stream = CONTAINER_OF(link, struct stream, in_proxy);
        link = link->next;
        check_again(stream);
    }
    keys_free_policy(&old); /* only now does no stream point into it */
    return true;
}
