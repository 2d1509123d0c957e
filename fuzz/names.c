/*
 * Names, targets and rules. Each line is a name to judge; with + or - in front it is an allow or a deny rule.
 */
#include "config/keys.h"
#include "fuzz/target.h"
#include "policy/policy.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define RULES_MAX 32

struct naive_list {
    struct rule rules[RULES_MAX];
    size_t count;
};

static bool naive_match(const struct naive_list *list, const struct hostname *name)
{
    for (const struct rule *rule = list->rules; rule < list->rules + list->count; rule++) {
        int front = name->length - rule->name.length;
        if (front >= 0 && strcmp(name->text + front, rule->name.text) == 0 &&
            (rule->is_wildcard ? front > 0 && name->text[front - 1] == '.' : front == 0))
            return true;
    }
    return false;
}

static void check_canonical(const struct hostname *name)
{
    char shouted[HOSTNAME_MAX + 2];
    struct hostname again;

    HOLDS(name->length > 0 && name->length == strlen(name->text));
    HOLDS(strspn(name->text, "abcdefghijklmnopqrstuvwxyz0123456789._-") == name->length);
    HOLDS(!inet_aton(name->text, &(struct in_addr){0}));
    HOLDS(hostname_parse(hostname_slice(name), &again) == HOSTNAME_VALID && hostname_equals(name, &again));
    snprintf(shouted, sizeof shouted, "%s.", name->text);
    for (char *at = shouted; *at; at++)
        *at = (char)(*at >= 'a' ? *at - 'a' + 'A' : *at);
    HOLDS(hostname_parse(slice_of(shouted), &again) == HOSTNAME_VALID && hostname_equals(name, &again));
}

static void check_spellings(struct slice text)
{
    struct hostname name;
    struct hostname typed;
    struct target target;
    struct url url;
    enum hostname_status status = hostname_parse(text, &name);

    HOLDS(status == HOSTNAME_VALID || (name.length == 0 && hostname_explain(status)[0]));
    if (hostname_parse_unicode(text, &typed) == HOSTNAME_VALID)
        check_canonical(&typed);
    HOLDS(status != HOSTNAME_VALID || hostname_equals(&name, &typed));
    if (!target_parse_unicode(target_split_url(text, &url) ? url.authority : text, PORT_HTTPS, &target)
             .reason) {
        HOLDS(target.port > 0 && target.is_literal == (target.host.length == 0));
        HOLDS(!slice_has(target.written, '@'));
    }
}

static void check_verdict(const struct policy *policy, const struct naive_list lists[2], struct slice text)
{
    struct target target;

    if (target_parse(text, PORT_HTTPS, &target).reason)
        return;
    struct verdict verdict = policy_decide(policy, &target, PROTOCOL_TUNNEL);
    enum reason wanted = target.is_literal                                       ? REASON_IP_LITERAL
                         : target.port != PORT_HTTPS && target.port != PORT_HTTP ? REASON_PORT_NOT_ALLOWED
                         : naive_match(&lists[1], &target.host)                  ? REASON_DENIED_BY_RULE
                         : naive_match(&lists[0], &target.host)                  ? REASON_NONE
                                                                                 : REASON_NOT_ALLOWED;
    HOLDS(verdict.reason == wanted && (verdict.allowed.name != NULL) == (wanted == REASON_NONE));
    HOLDS(!wanted || reason_named(slice_of(reason_facts(wanted)->word)) == wanted);
}

static void add_rule(struct policy *policy, struct ruleset *set, struct naive_list *list, struct slice text)
{
    static struct problems problems;
    struct rule rule;

    problems.count = 0;
    bool is_rule = rule_parse(text, &rule, &problems, (struct place){0});
    HOLDS(is_rule == (problems.count == 0));
    if (!is_rule || list->count == RULES_MAX)
        return;
    check_canonical(&rule.name);
    HOLDS(!rule.is_wildcard || strchr(rule.name.text, '.'));
    list->rules[list->count++] = rule;
    policy_add_rule(policy, set, text, &problems, (struct place){0});
}

void target_run(struct slice input)
{
    static struct naive_list lists[2];
    struct policy policy;

    lists[0].count = lists[1].count = 0;
    keys_init_policy(&policy);
    while (input.length > 0) {
        struct slice line = slice_cut(&input, '\n');
        bool denies = slice_starts_with(line, "-");
        if (denies || slice_starts_with(line, "+")) {
            add_rule(&policy, denies ? &policy.deny : &policy.allow, &lists[denies], slice_after(line, 1));
            continue;
        }
        check_spellings(line);
        check_verdict(&policy, lists, line);
    }
    keys_free_policy(&policy);
}
