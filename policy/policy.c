#include "policy/policy.h"

const char *const policy_mode_words[] = {"allowlist", "isolated", "open", NULL};
const char *const policy_approval_words[] = {"prompt", "deny", NULL};
const char *const policy_ech_words[] = {"outer", "deny", NULL};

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

void policy_end_layer(struct policy *policy, const char *file)
{
    ruleset_name_file(&policy->allow, file);
    ruleset_name_file(&policy->deny, file);
    ruleset_name_file(&policy->requests.hosts, file);
    for (size_t i = 0; i < policy->secrets.count; i++) {
        ruleset_name_file(&policy->secrets.items[i].hosts, file);
        policy->secrets.items[i].is_of_an_earlier_layer = true;
    }
    for (size_t i = 0; i < policy->services.count; i++) {
        if (!policy->services.items[i].file)
            policy->services.items[i].file = file;
    }
}

bool policy_is_image_name(struct slice text)
{
    return text.length > 0 && text.length < POLICY_IMAGE_SIZE && text.data[0] != '-' &&
           slice_span(text, ASCII_ALPHANUMERICS "._-/:@") == text.length;
}

bool policy_is_loopback_name(const struct hostname *name)
{
    return slice_equals(slice_tail(hostname_slice(name), '.'), "localhost");
}

bool policy_learns(const struct policy *policy)
{
    return !policy->enforces && policy->mode == POLICY_ALLOWLIST;
}

bool policy_prompts(const struct policy *policy)
{
    return policy->mode == POLICY_ALLOWLIST && policy->approval == APPROVAL_PROMPT && policy->enforces;
}

bool policy_inspects(const struct policy *policy)
{
    return policy->requests.hosts.count > 0 || policy->secrets.count > 0;
}

const struct ruleset_entry *policy_inspecting_rule(const struct policy *policy, const struct hostname *host)
{
    const struct ruleset_entry *rule = ruleset_match(&policy->requests.hosts, host);

    return rule ? rule : secrets_match(&policy->secrets, host);
}

struct request_verdict policy_decide_request(const struct policy *policy, const struct hostname *host,
                                             const struct request_facts *request)
{
    const struct request_entry *entry = request_rules_find(&policy->requests, host);
    struct request_verdict verdict =
        entry ? request_rules_judge(entry, request) : (struct request_verdict){0};

    if (verdict.refusal.reason == REASON_REQUEST_NOT_ALLOWED && policy_learns(policy))
        return (struct request_verdict){.would_deny = true};
    verdict.asks &= policy_prompts(policy);
    if (verdict.refusal.reason == REASON_REQUEST_NOT_ALLOWED && !verdict.rule && !verdict.asks)
        verdict.refusal.detail = request_pattern_why_no_read(request);
    return verdict;
}

struct address_rules policy_address_rules(const struct policy *policy, const struct service *service)
{
    return (struct address_rules){policy->synthetic_dns, .ranges = service ? service->ranges : NULL,
                                  .range_count = service ? service->range_count : 0,
                                  .denied = policy->denied_addresses};
}

struct verdict policy_decide(const struct policy *policy, const struct target *target, enum protocol protocol)
{
    const struct service *service = service_find(&policy->services, target);
    enum protocol open_for = service ? service->protocol : service_usual_protocol(target->port);
    bool takes_anything = service && open_for == PROTOCOL_OTHER;

    if (policy->mode != POLICY_ALLOWLIST)
        return (struct verdict){.reason = REASON_ISOLATED};
    if (target->is_literal && !service)
        return (struct verdict){.reason = REASON_IP_LITERAL};
    if (!takes_anything &&
        (open_for == PROTOCOL_OTHER || (protocol != open_for && protocol != PROTOCOL_TUNNEL)))
        return (struct verdict){.reason = REASON_PORT_NOT_ALLOWED};

    if (base_rules_forbid(&policy->base, target))
        return (struct verdict){.reason = REASON_BASE_POLICY};

    struct verdict verdict = {.protocol = protocol == PROTOCOL_HTTP ? protocol : open_for};
    verdict.rule = target->is_literal ? NULL : ruleset_match(&policy->deny, &target->host);
    if (verdict.rule)
        return (struct verdict){.reason = REASON_DENIED_BY_RULE, .rule = verdict.rule};
    const struct ruleset_entry *inspecting = policy_inspecting_rule(policy, &target->host);
    if (inspecting && takes_anything)
        return (struct verdict){.reason = REASON_PORT_NOT_ALLOWED};

    verdict.is_inspected = inspecting != NULL;
    verdict.service = service;
    verdict.rule = service ? NULL : ruleset_match(&policy->allow, &target->host);
    if (!service && !verdict.rule)
        verdict.rule = inspecting;
    verdict.would_deny =
        !service && !verdict.rule && !policy->enforces && hostname_may_be_public(&target->host);
    if (!service && !verdict.rule && !verdict.would_deny)
        verdict.reason = REASON_NOT_ALLOWED;
    else if (!target->is_literal)
        verdict.allowed.name = &target->host;
    return verdict;
}

struct verdict policy_decide_host_port(const struct policy *policy, uint16_t inside)
{
    if (policy->mode != POLICY_ALLOWLIST)
        return (struct verdict){.reason = REASON_ISOLATED};
    if (!inside_find_host_port(&policy->inside.host_ports, inside))
        return (struct verdict){.reason = REASON_PORT_NOT_ALLOWED};
    return (struct verdict){.protocol = PROTOCOL_OTHER};
}
