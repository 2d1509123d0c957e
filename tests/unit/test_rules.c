#include "config/keys.h"
#include "policy/policy.h"
#include "tests/unit/support.h"

#include <stdio.h>

static struct problems problems;

static void add(struct policy *policy, struct ruleset *set, const char *text)
{
    problems.count = 0;
    policy_add_rule(policy, set, slice_of(text), &problems, (struct place){1, 1});
}

TEST(what_is_not_a_rule_is_refused_with_its_cure)
{
    static const char *const rows[][2] = {
        {"https://user@a.example:8443/x", "write \"a.example\""},
        {"a.example/path", "write \"a.example\""},
        {"a.example:443", "no port"},
        {"10.0.0.1", "is an address"},
        {"10.0.0.0/8", "is an address"},
        {"[::1]:443", "is an address"},
        {"*", "a lone \"*\""},
        {"*.*", "a lone \"*\""},
        {"*a.example", "a whole first label"},
        {"a.*.example", "a whole first label"},
        {"*.*.a.example", "a whole first label"},
        {"*.com", "top-level domain"},
        {"*.com:443", "top-level domain"},
        {".com", "top-level domain"},
        {"https://*", "a lone \"*\""},
        {"*.com.", "top-level domain"},
        {".a.example", "write \"*.a.example\""},
        {"a.example, b.example", "an entry of its own"},
        {"\u201c*.a.example\u201d", "curly quotes"},
        {"a.example\u00a0", "no-break space"},
        {"a..example", "stray dot"},
        {"", "empty"},
    };
    struct policy policy;

    keys_init_policy(&policy);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        add(&policy, &policy.allow, rows[i][0]);
        CHECK(problems.count == 1 && strstr(problems.kept[0].text, rows[i][1]), slice_of(rows[i][0]));
    }
    assert_int_equal(policy.allow.count, 0);
}

TEST(decision_names_its_reason_and_the_most_specific_rule)
{
    static const struct {
        const char *target;
        enum protocol protocol;
        enum reason reason;
        const char *rule;
    } rows[] = {
        {"trusted.net:443", PROTOCOL_TLS, REASON_NONE, "trusted.net"},
        {"TRUSTED.net.:80", PROTOCOL_HTTP, REASON_NONE, "trusted.net"},
        {"a.b.wild.example:443", PROTOCOL_TLS, REASON_NONE, "*.wild.example"},
        {"a.deep.wild.example:443", PROTOCOL_TLS, REASON_NONE, "*.deep.wild.example"},
        {"untrusted.net:443", PROTOCOL_TLS, REASON_NOT_ALLOWED},
        {"www.trusted.net:443", PROTOCOL_TLS, REASON_NOT_ALLOWED},
        {"trusted.net.example:443", PROTOCOL_TLS, REASON_NOT_ALLOWED},
        {"wild.example:443", PROTOCOL_TLS, REASON_NOT_ALLOWED},
        {"DENIED.wild.example.:443", PROTOCOL_TLS, REASON_DENIED_BY_RULE, "denied.wild.example"},
        {"exact.closed.example:443", PROTOCOL_TLS, REASON_DENIED_BY_RULE, "*.closed.example"},
        {"trusted.net:22", PROTOCOL_OTHER, REASON_PORT_NOT_ALLOWED},
        {"trusted.net:443", PROTOCOL_HTTP, REASON_PORT_NOT_ALLOWED},
        {"trusted.net:80", PROTOCOL_TLS, REASON_PORT_NOT_ALLOWED},
        {"1.2.3.4:443", PROTOCOL_TLS, REASON_IP_LITERAL},
    };
    struct policy policy;
    struct target target;

    keys_init_policy(&policy);
    add(&policy, &policy.allow, " Trusted.NET. ");
    add(&policy, &policy.allow, "*.wild.example");
    add(&policy, &policy.allow, "*.deep.wild.example");
    add(&policy, &policy.allow, "exact.closed.example");
    add(&policy, &policy.deny, "denied.wild.example");
    add(&policy, &policy.deny, "*.closed.example");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice text = slice_of(rows[i].target);
        CHECK(target_parse(text, 0, &target).reason == REASON_NONE, text);

        policy.mode = POLICY_ALLOWLIST;
        struct verdict verdict = policy_decide(&policy, &target, rows[i].protocol);
        CHECK(verdict.reason == rows[i].reason, text);
        CHECK((verdict.allowed.name != NULL) == (verdict.reason == REASON_NONE), text);
        CHECK(rows[i].rule ? verdict.rule && strcmp(verdict.rule->text, rows[i].rule) == 0 : !verdict.rule,
              text);
        for (policy.mode = POLICY_ISOLATED; policy.mode <= POLICY_OPEN; policy.mode++)
            CHECK(policy_decide(&policy, &target, rows[i].protocol).reason == REASON_ISOLATED, text);
    }
    keys_free_policy(&policy);
}

static struct hostname random_name(void)
{
    struct hostname name;

    while (hostname_parse(random_text("ab.", 9), &name) != HOSTNAME_VALID)
        continue;
    return name;
}

static bool naive_match(const struct rule *rule, const struct hostname *name)
{
    if (!rule->is_wildcard)
        return strcmp(rule->name.text, name->text) == 0;
    if (name->length <= rule->name.length)
        return false;
    const char *tail = name->text + name->length - rule->name.length;
    return tail[-1] == '.' && strcmp(tail, rule->name.text) == 0;
}

TEST(rules_agree_with_a_naive_matcher)
{
    random_seed(3);
    for (int round = 0; round < 200; round++) {
        struct rule rules[80];
        struct ruleset set = {0};
        size_t count = random_below(COUNT_OF(rules));

        for (size_t i = 0; i < count; i++) {
            rules[i].is_wildcard = random_below(2);
            rules[i].name = random_name();
            assert_true(ruleset_add(&set, &rules[i], 1));
        }
        for (int trial = 0; trial < 100; trial++) {
            struct hostname name = random_name();
            bool expected = false;
            for (size_t i = 0; i < count; i++)
                expected |= naive_match(&rules[i], &name);
            CHECK((ruleset_match(&set, &name) != NULL) == expected, hostname_slice(&name));
        }
        ruleset_free(&set);
    }
}

TEST(a_hundred_thousand_rules_fit_and_one_more_does_not)
{
    struct policy policy;
    char text[32];

    keys_init_policy(&policy);
    for (int i = 0; i < 100000; i++) {
        snprintf(text, sizeof text, "host%d.example", i);
        add(&policy, &policy.allow, text);
        CHECK(problems.count == 0, slice_of(text));
    }
    struct hostname last = name_of(text);
    assert_non_null(ruleset_match(&policy.allow, &last));
    add(&policy, &policy.deny, "one.more.example");
    assert_non_null(strstr(problems.kept[0].text, "more than 100,000 rules"));
    keys_free_policy(&policy);
}

TEST(each_reason_keeps_its_word_and_status)
{
    static const char expected[] =
        "not_allowed 403, denied_by_rule 403, denied_by_user 403, isolated 403, ip_literal 403, "
        "port_not_allowed 403, private_address 403, bad_request 400, host_mismatch 400, client_timeout 408, "
        "head_too_large 431, dns_failure 502, connect_failure 502, upstream_timeout 504, bad_response 502, "
        "overloaded 503, audit_unavailable 503, shutting_down 503, not_tls 400, sni_missing 403, "
        "sni_mismatch 403, ech_denied 403, client_closed 400, idle_timeout 504, bad_token 403, service_down "
        "502, revoked 403, upload_limit 403, frozen 403, connection_reset 502, upstream_proxy_failure 502, "
        "request_not_allowed 403, request_denied 403, foreign_credential 403, ambiguous_path 400, "
        "origin_certificate 502, client_distrust 403, unknown_address 403, cross_site 403, base_policy 403, ";

    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        const struct reason_facts *facts = reason_facts(reason);
        char pair[64];

        snprintf(pair, sizeof pair, "%s %u, ", facts->word, facts->status);
        CHECK(strstr(expected, pair) && facts->proxy_error && facts->cause && facts->cure, slice_of(pair));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_a_rule_is_refused_with_its_cure),
        cmocka_unit_test(decision_names_its_reason_and_the_most_specific_rule),
        cmocka_unit_test(rules_agree_with_a_naive_matcher),
        cmocka_unit_test(a_hundred_thousand_rules_fit_and_one_more_does_not),
        cmocka_unit_test(each_reason_keeps_its_word_and_status),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
