#include "config/import/draft.h"

#include "config/keys.h"

struct draft_entry draft_entry_of(struct slice written, struct place place)
{
    struct slice port;
    struct slice host = target_split_port(written, &port);
    uint64_t number;

    if (!slice_to_number(port, UINT16_MAX, &number) || number == 0)
        return (struct draft_entry){written, 0, written, place};
    return (struct draft_entry){host, (uint16_t)number, written, place};
}

void draft_leave_out(struct draft *draft, struct slice written, struct place place, const char *cause)
{
    problems_add(&draft->notes, place, "%.*s is left out: %s", EXCERPT(written), cause);
}

static enum hostname_status parse(struct slice host, struct rule *rule)
{
    rule->is_wildcard = slice_starts_with(host, "*.");
    return hostname_parse_unicode(slice_after(host, rule->is_wildcard ? 2 : 0), &rule->name);
}

static bool is_on_a_top_domain(const struct rule *rule)
{
    return rule->is_wildcard && !slice_has(hostname_slice(&rule->name), '.');
}

static void add_rule(struct draft *draft, struct ruleset *set, struct draft_entry entry)
{
    policy_add_rule(&draft->policy, set, entry.host, &draft->mistakes, entry.place);
}

/* A rule would open both 443 and 80. Without ranges, a service reaches only public addresses. */
static void allow_one_port(struct draft *draft, const struct rule *rule, struct draft_entry entry)
{
    struct services *services = &draft->policy.services;
    struct target target = {.host = rule->name, .port = entry.port};
    struct service service = {target_host_text(&target), entry.port, service_usual_protocol(entry.port)};

    if (rule->is_wildcard)
        draft_leave_out(draft, entry.written, entry.place,
                        "a wildcard cannot be held to one port, as a rule opens 443 and 80");
    else if (service_find(services, &target))
        return;
    else if (services->count == SERVICES_MAX)
        draft_leave_out(draft, entry.written, entry.place,
                        "one port needs a service, and there is no room for more");
    else
        service_add(services, &service, &draft->mistakes, entry.place);
}

static const char *why_not_allowed(const struct draft *draft, struct draft_entry entry, struct rule *rule)
{
    enum hostname_status status = parse(entry.host, rule);
    const bool *denied = draft->is_port_denied;

    if (status == HOSTNAME_IP_LITERAL)
        return "it is an address, which needs a service of your own";
    if (status != HOSTNAME_VALID)
        return slice_has(entry.host, '*') && !rule->is_wildcard ? "a wildcard can only be like *.example.com"
                                                                : hostname_explain(status);
    if (is_on_a_top_domain(rule))
        return "no rule can cover a whole top-level domain";
    if (policy_is_loopback_name(&rule->name))
        return "such names are loopback, which is always refused";
    if (draft->denies_all || ruleset_match(&draft->denied_top_domains, &rule->name) ||
        (entry.port ? denied[entry.port] : denied[PORT_HTTPS] || denied[PORT_HTTP]))
        return "a wider denial covers it";
    return NULL;
}

void draft_allow(struct draft *draft, struct draft_entry entry)
{
    struct rule rule;

    if (draft->mistakes.count > 0)
        return;
    const char *cause = why_not_allowed(draft, entry, &rule);

    if (cause)
        draft_leave_out(draft, entry.written, entry.place, cause);
    else if (entry.port)
        allow_one_port(draft, &rule, entry);
    else
        add_rule(draft, &draft->policy.allow, entry);
}

void draft_deny(struct draft *draft, struct draft_entry entry)
{
    struct rule rule;
    enum hostname_status status = parse(entry.host, &rule);
    bool is_everything = slice_equals(entry.host, "*");

    if (is_everything || (status == HOSTNAME_VALID && is_on_a_top_domain(&rule))) {
        if (is_everything && entry.port)
            draft->is_port_denied[entry.port] = true;
        else if (is_everything)
            draft->denies_all = true;
        else if (!ruleset_add(&draft->denied_top_domains, &rule, 0))
            problems_add(&draft->mistakes, entry.place, "out of memory");
        problems_add(&draft->notes, entry.place,
                     "no rule can deny %.*s, so what it covers is left out of the allowed names",
                     EXCERPT(entry.written));
    } else if (status == HOSTNAME_IP_LITERAL) {
        draft_leave_out(draft, entry.written, entry.place, "it is an address, and those are refused anyway");
    } else if (status != HOSTNAME_VALID) {
        problems_add(&draft->mistakes, entry.place,
                     "the denial of \"%.*s\" cannot be carried over, as %s: mend it, or remove it",
                     EXCERPT(entry.written), hostname_explain(status));
    } else {
        if (entry.port)
            problems_add(&draft->notes, entry.place, "%.*s is denied on every port, as a rule has none",
                         EXCERPT(entry.written));
        add_rule(draft, &draft->policy.deny, entry);
    }
    draft->allowed_before_a_denial = draft->policy.allow.count;
}

static void note_overlap(struct draft *draft, const struct ruleset_entry *allowed,
                         const struct ruleset_entry *denied)
{
    problems_add(&draft->notes, (struct place){allowed->line, 1},
                 "%s is allowed and %s is denied: in Postern the denial always wins", allowed->text,
                 denied->text);
}

void draft_finish(struct draft *draft)
{
    const struct policy *policy = &draft->policy;
    struct ruleset earlier = {0};
    struct hostname name;
    struct rule rule;

    for (size_t i = 0; i < draft->allowed_before_a_denial; i++) {
        const struct ruleset_entry *allowed = policy->allow.entries[i];
        const struct ruleset_entry *denied =
            ruleset_sample(allowed, &name) ? ruleset_match(&policy->deny, &name) : NULL;

        if (denied)
            note_overlap(draft, allowed, denied);
        else if (parse(slice_of(allowed->text), &rule) == HOSTNAME_VALID &&
                 !ruleset_add(&earlier, &rule, allowed->line))
            problems_add(&draft->mistakes, (struct place){0}, "out of memory");
    }
    for (size_t i = 0; i < policy->deny.count; i++) {
        const struct ruleset_entry *allowed =
            ruleset_sample(policy->deny.entries[i], &name) ? ruleset_match(&earlier, &name) : NULL;

        if (allowed)
            note_overlap(draft, allowed, policy->deny.entries[i]);
    }
    ruleset_free(&earlier);
}

struct config draft_config(struct draft *draft)
{
    return (struct config){&draft->mistakes, config_no_variables, .is_literal = true,
                           .warnings = &draft->notes};
}

void draft_note_unknown_key(struct config *config, const struct config_field *unknown_key,
                            const char *const *names)
{
    const struct node *value = unknown_key->value;

    (void)names;
    if (value->first || config_is_given(unknown_key))
        problems_add(config->warnings, unknown_key->key->place, "%.*s is left out: only names are converted",
                     EXCERPT(unknown_key->key->text));
}

void draft_free(struct draft *draft)
{
    keys_free_policy(&draft->policy);
    ruleset_free(&draft->denied_top_domains);
}
