#include "launcher/base_policies.h"

#include "approval/client/local_gateway.h"
#include "config/base_policy.h"

/* From its file, as the gateway need not run. */
static bool read_own_gateways(struct fetched_base *base, struct error *error)
{
    *base = (struct fetched_base){local_gateway_last_flag("--base-policy")};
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

bool base_policies_apply(const struct gateway_endpoint *gateway, struct policy *policy,
                         struct settings *settings, struct fetched_base *fetched, struct error *error)
{
    return base_policy_apply_own(policy, settings, error) &&
           (gateway ? base_fetch(gateway, NULL, fetched, error) : read_own_gateways(fetched, error)) &&
           base_policy_apply(fetched->name, fetched->text, policy, settings, error);
}
