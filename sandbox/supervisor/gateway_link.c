#include "sandbox/supervisor/gateway_link.h"

#include "approval/client/messages.h"
#include "sandbox/gateway_home.h"

static bool order(struct courier *courier, const char *type, json_t *fields)
{
    return sidecar_link_order(&CONTAINER_OF(courier, struct gateway_link, courier)->sandbox->sidecar, type,
                              fields);
}

static bool on_ruling(struct courier *courier, const struct ruling *ruling)
{
    return order(courier, "decision", messages_ruling(ruling));
}

static bool on_disowned(struct courier *courier)
{
    return order(courier, "forget", json_object());
}

static void on_verdict(struct courier *courier, const json_t *verdict)
{
    struct gateway_link *link = CONTAINER_OF(courier, struct gateway_link, courier);

    if (link->on_verdict)
        link->on_verdict(link, verdict);
}

/* The gateway hears of a sandbox with its first request, so one that is refused nothing costs nothing. */
static void begin(struct gateway_link *link)
{
    static const struct courier_hooks hooks = {on_ruling, on_disowned, .on_verdict = on_verdict};
    const struct spec *spec = link->sandbox->spec;

    link->courier = (struct courier){&hooks, &link->remote, courier_terms(&spec->policy)};
    courier_start(&link->courier);
    courier_enrol(&link->courier, spec->identity.sandbox, spec->identity.instance.text, !spec->gateway);
    if (!spec->asks)
        order(&link->courier, "ask", json_object());
    if (link->freeze)
        courier_report_freeze(&link->courier, link->freeze);
}

void gateway_link_connect(struct gateway_link *link)
{
    const struct spec *spec = link->sandbox->spec;
    bool has_begun = link->courier.remote != NULL;
    struct remote found;

    if (link->has_ended ||
        (has_begun ? spec->gateway != NULL : !policy_prompts(&spec->policy) && !link->freeze) ||
        (!spec->gateway && !gateway_home_find(&found)))
        return;
    link->remote = spec->gateway ? *spec->gateway : found;
    link->notice.page = spec->gateway ? NULL : gateway_home_link(&found);
    if (!remote_start(&link->remote, link->loop, NULL))
        return;
    if (!has_begun)
        begin(link);
    else if (link->courier.requests)
        courier_wake(&link->courier);
    gateway_link_report(link);
}

void gateway_link_follow_policy(struct gateway_link *link)
{
    if (!link->courier.remote)
        gateway_link_connect(link);
    else if (!link->has_ended)
        courier_renew_terms(&link->courier, &link->sandbox->spec->policy);
}

void gateway_link_report(struct gateway_link *link)
{
    struct sandbox *sandbox = link->sandbox;
    json_t *requests = sandbox->sidecar.requests;
    struct ledger_entry request;

    if (!requests || !link->courier.remote || link->has_ended)
        return;
    sandbox->sidecar.requests = NULL;
    for (size_t next = 0;
         wait_notice_find(&link->notice, link->courier.requests, requests, &next, &request);) {
        if (sandbox->spec->is_for_one_command)
            wait_notice_tell(&link->notice, sandbox->spec, &request);
        else
            link->on_wait(link, wait_notice_words(sandbox->spec, &request).text);
    }
    courier_report(&link->courier, requests);
}

void gateway_link_report_freeze(struct gateway_link *link, json_t *freeze)
{
    link->freeze = freeze;
    if (!link->courier.remote)
        gateway_link_connect(link);
    else if (!link->has_ended)
        courier_report_freeze(&link->courier, freeze);
}

void gateway_link_end(struct gateway_link *link)
{
    uv_update_time(link->loop);
    if (link->courier.remote && !link->has_ended)
        courier_stop(&link->courier);
    link->has_ended = true;
}
