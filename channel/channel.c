#include "channel/channel.h"

#include "config/policy_file.h"
#include "program/message.h"
#include "system/lines.h"

#include <stdio.h>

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

static json_t *service_list(const struct services *services)
{
    json_t *list = json_array();

    for (const struct service *service = services->items;
         service && service < services->items + services->count; service++) {
        json_t *ranges = json_array();
        for (size_t i = 0; i < service->range_count; i++)
            INVARIANT(json_array_append_new(
                          ranges, json_string(address_format_range(&service->ranges[i]).text)) == 0);
        json_array_append_new(
            list, json_pack("{ss si ss so}", "host", service->host.text, "port", service->port, "protocol",
                            service_protocol_words[service->protocol], "addresses", ranges));
    }
    return list;
}

static json_t *upstream_block(const struct upstream *upstream)
{
    if (!upstream->port)
        return json_null();
    return json_pack("{ss ss}", "url", upstream_url(upstream).text, "connect_by",
                     upstream_connect_by_words[upstream->connects_by_name]);
}

json_t *channel_network_block(const struct policy *policy)
{
    const struct policy_limits *limits = &policy->limits;

    /* clang-format off */
    return json_pack("{ss so so ss si si ss sb ss sb so so so* s{si si si si si}}",
        "mode", policy_mode_words[policy->mode],
        "allow_domains", channel_rule_list(&policy->allow, SIZE_MAX),
        "deny_domains", channel_rule_list(&policy->deny, SIZE_MAX),
        "approval", policy_approval_words[policy->approval],
        "temporary_grant_ttl", (int)policy->temporary_grant_ttl,
        "approval_wait", (int)policy->approval_wait,
        "ech", policy_ech_words[policy->ech],
        "synthetic_dns", policy->synthetic_dns,
        "proxy_image", policy->proxy_image,
        "enforce", policy->enforces,
        "services", service_list(&policy->services),
        "upstream_proxy", upstream_block(&policy->upstream),
        "upload_limit", policy->upload_limit ? json_integer((json_int_t)policy->upload_limit) : NULL,
        "limits",
            "connections", (int)limits->connections,
            "memory_mib", (int)limits->memory_mib,
            "head_timeout", (int)limits->head_timeout,
            "connect_timeout", (int)limits->connect_timeout,
            "idle_timeout", (int)limits->idle_timeout);
    /* clang-format on */
}

json_t *channel_policy(const struct policy *policy)
{
    return json_pack("{so ss}", "network", channel_network_block(policy), "authorization",
                     policy->upstream.authorization);
}

/* JSON is YAML, so the line is a policy file too. */
bool channel_read_policy(struct slice line, const json_t *parsed, struct policy *policy)
{
    struct problems *problems = calloc(1, sizeof *problems);

    policy_init(policy);
    bool is_valid = problems && policy_file_parse(line, config_no_variables, policy,
                                                  &(struct policy_file_notes){0}, problems);
    snprintf(policy->upstream.authorization, sizeof policy->upstream.authorization, "%s",
             json_text(parsed, "authorization"));
    if (!is_valid) {
        message("cannot use the launcher's policy: %s", problems ? problems->kept[0].text : "out of memory");
        policy_free(policy);
    }
    free(problems);
    return is_valid;
}
