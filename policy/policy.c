#include "policy/policy.h"

const char *const policy_mode_words[] = {"allowlist", "isolated", "open", NULL};
const char *const policy_approval_words[] = {"prompt", "deny", NULL};
const char *const policy_ech_words[] = {"outer", "deny", NULL};

void policy_init(struct policy *policy)
{
    *policy = (struct policy){
        .mode = POLICY_ALLOWLIST,
        .approval = APPROVAL_PROMPT,
        .temporary_grant_ttl = 300,
        .ech = ECH_OUTER,
        .limits.connections = 8192,
        .limits.memory_mib = 64,
        .limits.head_timeout = 30,
        .limits.connect_timeout = 15,
        .limits.idle_timeout = 3600,
    };
}

void policy_free(struct policy *policy)
{
    ruleset_free(&policy->allow);
    ruleset_free(&policy->deny);
}

static size_t rule_count(const struct policy *policy)
{
    return policy->allow.count + policy->deny.count;
}

void policy_add_rule(struct policy *policy, struct ruleset *set, struct slice text, struct problems *problems,
                     struct place place)
{
    struct rule rule;
    bool was_refused_as_full = rule_count(policy) > POLICY_RULES_MAX;

    if (was_refused_as_full || !rule_parse(text, &rule, problems, place))
        return;
    if (!ruleset_add(set, &rule, place.line))
        problems_add(problems, place, "out of memory");
    else if (rule_count(policy) > POLICY_RULES_MAX)
        problems_add(problems, place, "more than 100,000 rules: cover names that share a domain with \"*.\"");
}

bool policy_is_image_name(struct slice text)
{
    return text.length > 0 && text.length < POLICY_IMAGE_SIZE && text.data[0] != '-' &&
           slice_span(text, ASCII_ALPHANUMERICS "._-/:@") == text.length;
}

bool policy_prompts(const struct policy *policy)
{
    return policy->mode == POLICY_ALLOWLIST && policy->approval == APPROVAL_PROMPT;
}

enum protocol policy_tunnel_protocol(uint16_t port)
{
    if (port == PORT_HTTPS)
        return PROTOCOL_TLS;
    return port == PORT_HTTP ? PROTOCOL_HTTP : PROTOCOL_OTHER;
}

struct verdict policy_decide(const struct policy *policy, const struct target *target, enum protocol protocol)
{
    if (policy->mode != POLICY_ALLOWLIST)
        return (struct verdict){.reason = REASON_ISOLATED};
    if (target->is_literal)
        return (struct verdict){.reason = REASON_IP_LITERAL};
    if (protocol == PROTOCOL_OTHER || protocol != policy_tunnel_protocol(target->port))
        return (struct verdict){.reason = REASON_PORT_NOT_ALLOWED};

    const struct ruleset_entry *rule = ruleset_match(&policy->deny, &target->host);
    if (rule)
        return (struct verdict){.reason = REASON_DENIED_BY_RULE, .rule = rule};
    rule = ruleset_match(&policy->allow, &target->host);
    if (!rule)
        return (struct verdict){.reason = REASON_NOT_ALLOWED};
    return (struct verdict){.reason = REASON_NONE, .rule = rule, .allowed = {&target->host}};
}
