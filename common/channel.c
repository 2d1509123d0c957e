#include "common/channel.h"

json_t *channel_rule_list(const struct ruleset *set, size_t most)
{
    const char **texts = ruleset_sorted(set);
    json_t *list = texts ? json_array() : NULL;

    for (size_t i = 0; list && i < set->count && i < most; i++) {
        if (json_array_append_new(list, json_string(texts[i])) != 0) {
            json_decref(list);
            list = NULL;
        }
    }
    free(texts);
    return list;
}

json_t *channel_network_block(const struct policy *policy)
{
    const struct policy_limits *limits = &policy->limits;

    /* clang-format off */
    return json_pack("{ss so so ss si si ss sb ss s{si si si si si}}",
        "mode", policy_mode_words[policy->mode],
        "allow_domains", channel_rule_list(&policy->allow, SIZE_MAX),
        "deny_domains", channel_rule_list(&policy->deny, SIZE_MAX),
        "approval", policy_approval_words[policy->approval],
        "temporary_grant_ttl", (int)policy->temporary_grant_ttl,
        "approval_wait", (int)policy->approval_wait,
        "ech", policy_ech_words[policy->ech],
        "synthetic_dns", policy->synthetic_dns,
        "proxy_image", policy->proxy_image,
        "limits",
            "connections", (int)limits->connections,
            "memory_mib", (int)limits->memory_mib,
            "head_timeout", (int)limits->head_timeout,
            "connect_timeout", (int)limits->connect_timeout,
            "idle_timeout", (int)limits->idle_timeout);
    /* clang-format on */
}
