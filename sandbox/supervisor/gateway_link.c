#include "sandbox/supervisor/gateway_link.h"

#include "approval/client/local_gateway.h"
#include "program/message.h"

static struct sidecar_link *sidecar_of(struct gateway_sync *sync)
{
    return &CONTAINER_OF(sync, struct gateway_link, sync)->sandbox->sidecar;
}

static bool on_decision(struct gateway_sync *sync, const struct decision *decision)
{
    return sidecar_link_decide(sidecar_of(sync), decision);
}

static bool on_token_refused(struct gateway_sync *sync)
{
    return sidecar_link_forget(sidecar_of(sync));
}

static void on_verdict(struct gateway_sync *sync, const json_t *verdict)
{
    struct gateway_link *link = CONTAINER_OF(sync, struct gateway_link, sync);

    if (link->on_verdict)
        link->on_verdict(link, verdict);
}

static void on_stop(struct gateway_sync *sync, const char *by)
{
    struct gateway_link *link = CONTAINER_OF(sync, struct gateway_link, sync);

    if (link->on_stop)
        link->on_stop(link, by);
}

static void on_summary_due(struct gateway_sync *sync)
{
    if (!sidecar_link_ask_traffic(sidecar_of(sync)))
        gateway_sync_summarise(sync, NULL);
}

static json_t *facts_of(const struct sandbox *sandbox)
{
    const struct spec *spec = sandbox->spec;

    return summary_facts_json(&(struct summary_facts){
        spec->launched_by, spec->image, sandbox->state.labels,
        spec->base_digest.text[0] ? spec->base_digest.text : NULL, .is_launched = true});
}

/* This user's own gateway reads the log itself, so only one that was named gets records. */
static void begin(struct gateway_link *link)
{
    static const struct gateway_sync_hooks hooks = {on_decision, on_token_refused, .on_verdict = on_verdict,
                                                    .on_stop = on_stop, .on_summary_due = on_summary_due};
    const struct spec *spec = link->sandbox->spec;

    link->sync = (struct gateway_sync){&hooks,
                                       &link->remote,
                                       gateway_sync_policy_summary(&spec->policy),
                                       {facts_of(link->sandbox), spec->gateway != NULL}};
    gateway_sync_start(&link->sync, &spec->policy);
    gateway_sync_enrol(&link->sync, spec->identity.sandbox, spec->identity.instance.text, !spec->gateway);
    if (!spec->asks && link->sandbox->sidecar.fd >= 0 &&
        !sidecar_link_send(&link->sandbox->sidecar, "ask", json_object()))
        sidecar_link_hang_up(&link->sandbox->sidecar);
    if (link->freeze)
        gateway_sync_report_freeze(&link->sync, link->freeze);
}

/* A gateway that was named is taken up once. This user's own is taken up again after each restart. */
static bool should_connect(const struct gateway_link *link)
{
    return !link->has_ended && !(link->sync.remote && link->sandbox->spec->gateway);
}

static bool find_gateway(struct gateway_link *link, struct error *error)
{
    const struct gateway_endpoint *named = link->sandbox->spec->gateway;
    struct gateway_endpoint own;

    if (named) {
        link->remote = *named;
        return true;
    }
    if (!local_gateway_runs() || !local_gateway_find(&own, error))
        return false;
    link->remote = own;
    snprintf(link->notice.page, sizeof link->notice.page, "%s", local_gateway_link(&own));
    return true;
}

void gateway_link_connect(struct gateway_link *link)
{
    struct arena_mark mark = arena_mark();
    struct error error = {0};
    bool is_connected = should_connect(link) && find_gateway(link, &error) &&
                        gateway_endpoint_start(&link->remote, link->loop, NULL, &error);

    message_error(&error);
    arena_release(mark);
    if (!is_connected)
        return;
    if (!link->sync.remote)
        begin(link);
    else
        gateway_sync_wake(&link->sync);
    gateway_link_report(link);
}

void gateway_link_follow_policy(struct gateway_link *link)
{
    if (!link->sync.remote) {
        gateway_link_connect(link);
    } else if (!link->has_ended) {
        json_decref(link->sync.summary.facts);
        link->sync.summary.facts = facts_of(link->sandbox);
        gateway_sync_follow_policy(&link->sync, &link->sandbox->spec->policy);
    }
}

void gateway_link_note(struct gateway_link *link, struct slice line)
{
    if (link->sync.remote && !link->has_ended)
        summary_sender_note(&link->sync.summary, line);
}

void gateway_link_report(struct gateway_link *link)
{
    struct sandbox *sandbox = link->sandbox;
    json_t *requests = sandbox->sidecar.requests;
    struct grant_entry request;

    if (!link->sync.remote || link->has_ended)
        return;
    if (sandbox->sidecar.traffic)
        gateway_sync_summarise(&link->sync,
                               json_is_null(sandbox->sidecar.traffic) ? NULL : sandbox->sidecar.traffic);
    sandbox->sidecar.traffic = NULL;
    if (!requests)
        return;
    sandbox->sidecar.requests = NULL;
    for (size_t next = 0; wait_notice_find(&link->notice, link->sync.requests, requests, &next, &request);)
        link->on_wait(link, &request);
    if (wait_notice_has_any(link->sync.requests) && !wait_notice_has_any(requests))
        link->on_wait(link, NULL);
    gateway_sync_report(&link->sync, requests);
}

void gateway_link_report_freeze(struct gateway_link *link, json_t *freeze)
{
    link->freeze = freeze;
    if (!link->sync.remote)
        gateway_link_connect(link);
    else if (!link->has_ended)
        gateway_sync_report_freeze(&link->sync, freeze);
}

void gateway_link_end(struct gateway_link *link)
{
    uv_update_time(link->loop);
    if (link->sync.remote && !link->has_ended)
        gateway_sync_stop(&link->sync);
    link->has_ended = true;
}
