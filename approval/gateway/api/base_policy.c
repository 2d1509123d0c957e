#include "approval/gateway/api/handlers.h"
#include "approval/gateway/store/request_table.h"
#include <stdio.h>
#include <string.h>

static struct gateway_base base_of(const struct gateway *gateway)
{
    return gateway->options->read_base ? gateway->options->read_base() : (struct gateway_base){0};
}

static struct reply refuse_unusable(struct gateway_base base)
{
    return api_request_refuse(503, "base_policy", "its base policy cannot be used: %s", base.failure);
}

struct reply base_policy_get(struct api_request *call)
{
    struct gateway_base base = base_of(call->gateway);

    if (base.failure)
        return refuse_unusable(base);
    return api_request_answer(
        json_pack("{ss? ss?}", "text", base.text, "user", call->caller.name[0] ? call->caller.name : NULL));
}

/* A sidecar under the base policy asks no such thing. This is for one that started before it, or without it.
 */
struct reply base_policy_check_grant(struct api_request *call, const json_t *request)
{
    struct gateway_base base = base_of(call->gateway);
    struct target target = {0};

    if (base.failure)
        return refuse_unusable(base);
    if (!base.rules ||
        (hostname_parse(slice_of(json_text(request, "host")), &target.host) == HOSTNAME_VALID &&
         !base_rules_forbid(base.rules, &target)))
        return (struct reply){0};
    return api_request_refuse(403, "base_policy", "the base policy forbids %.200s",
                              json_text(request, "host"));
}

void base_policy_revoke_forbidden(struct gateway *gateway)
{
    struct gateway_base base = base_of(gateway);

    if (!base.rules ||
        (strcmp(base.digest, gateway->enforced_base.text) == 0 && !gateway->has_logged_failure))
        return;
    json_t *grants = request_table_list_granted(gateway->database);

    for (size_t i = 0; i < json_array_size(grants); i++) {
        const json_t *grant = json_array_get(grants, i);
        struct revocation revocation = {json_text(grant, "instance"), .id = json_text(grant, "request_id"),
                                        .by = "the base policy"};

        if (hostname_parse(slice_of(json_text(grant, "host")), &revocation.host) != HOSTNAME_VALID ||
            !base_rules_forbid(base.rules, &(struct target){.host = revocation.host}))
            continue;
        json_decref(request_table_revoke(gateway->database, &revocation));
        gateway_state_notify(gateway, revocation.sandbox);
    }
    json_decref(grants);
    snprintf(gateway->enforced_base.text, sizeof gateway->enforced_base.text, "%s", base.digest);
}

json_int_t base_policy_cap_ttl(const struct gateway *gateway, json_int_t grant_ttl)
{
    json_int_t cap = base_of(gateway).temporary_grant_ttl;

    return cap > 0 && cap < grant_ttl ? cap : grant_ttl;
}
