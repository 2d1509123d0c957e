#include "channel/channel.h"

#include "config/policy_json.h"

#include <stdio.h>

json_t *channel_write_policy(const struct policy *policy)
{
    return json_pack("{so ss}", "network", policy_json_write(policy), "authorization",
                     policy->upstream_proxy.authorization);
}

bool channel_read_policy(const json_t *message, struct policy *policy, struct error *error)
{
    if (!policy_json_read(json_object_get(message, "network"), policy, error))
        return false;
    snprintf(policy->upstream_proxy.authorization, sizeof policy->upstream_proxy.authorization, "%s",
             json_text(message, "authorization"));
    return true;
}
