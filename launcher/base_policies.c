#include "launcher/base_policies.h"

#include "approval/client/local_gateway.h"
#include "approval/client/login.h"
#include "config/base_policy.h"
#include <string.h>

/* From its file, as the gateway need not run. */
static bool read_own_gateways(struct fetched_base *base, struct error *error)
{
    *base = (struct fetched_base){string_list_value(local_gateway_last_values(), "--base-policy")};
    if (!base->name)
        return true;
    if (!base_policy_read_file(base->name, &base->text, error))
        return false;
    if (!base->text.data)
        return error_add(error, "nothing starts without your gateway's base policy, %s, which is missing",
                         base->name);
    base->digest = arena_string(sha256_of(base->text).text);
    return true;
}

/* A flag or a policy file that names another gateway is no way around it. */
static bool fetch_logins(const struct gateway_endpoint *named, struct fetched_base *base, struct error *error)
{
    const char *url = NULL;
    const char *token_file = NULL;
    struct gateway_endpoint gateway;

    if (!login_fill(&url, &token_file, error) ||
        (url && !gateway_endpoint_parse(&gateway, url, token_file, error)))
        return false;
    bool is_named = url && named && strcmp(named->url, gateway.url) == 0 &&
                    strcmp(named->token.text, gateway.token.text) == 0;

    return !url || is_named || base_fetch(&gateway, NULL, base, error);
}

bool base_policies_apply(const struct gateway_endpoint *gateway, struct policy *policy,
                         struct settings *settings, struct fetched_base *fetched, struct error *error)
{
    enum {
        OWN,
        LOGIN,
        NAMED,
        COUNT
    };
    struct fetched_base bases[COUNT] = {0};
    struct string_list applied = {0};

    if (!base_policy_apply_own(policy, settings, error) || !read_own_gateways(&bases[OWN], error) ||
        !fetch_logins(gateway, &bases[LOGIN], error) ||
        (gateway && !base_fetch(gateway, NULL, &bases[NAMED], error)))
        return false;
    for (const struct fetched_base *base = bases; base < bases + COUNT; base++) {
        if (!base->digest || string_list_has(applied, base->digest))
            continue;
        if (!base_policy_apply(base->name, base->text, policy, settings, error))
            return false;
        STRING_LIST_ADD(&applied, base->digest);
    }
    *fetched = bases[gateway ? NAMED : OWN];
    return true;
}
