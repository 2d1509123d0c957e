#include "policy/grant_table.h"
#include "tests/unit/support.h"

#include <stdio.h>

#define TTL 300

static struct decision decision_of(unsigned id, const char *host, enum decision_kind kind,
                                   uint32_t seconds_left)
{
    struct decision decision = {
        .host = name_of(host), .port = 443, .kind = kind, .seconds_left = seconds_left};

    snprintf(decision.id.text, sizeof decision.id.text, "%032x", id);
    return decision;
}

static enum grant_table_result apply(struct grant_table *grants, struct decision decision, uint64_t now)
{
    return grant_table_apply(grants, &decision, now);
}

static bool allows(struct grant_table *grants, const char *host, uint64_t now)
{
    struct hostname name = name_of(host);
    const struct grant_entry *entry = grant_table_find(grants, &name, 443, NULL, now);

    return entry && decision_verdict(entry->decision, &name).reason == REASON_NONE;
}

TEST(temporary_grant_ends_on_time_and_nothing_renews_or_stretches_it)
{
    struct grant_table grants = {true, TTL};

    assert_int_equal(apply(&grants, decision_of(1, "a.test", DECISION_ALLOW_TEMPORARY, 10), 0),
                     GRANT_TABLE_APPLIED);
    assert_int_equal(apply(&grants, decision_of(1, "a.test", DECISION_ALLOW_TEMPORARY, 10), 9000),
                     GRANT_TABLE_UNCHANGED);
    assert_int_equal(apply(&grants, decision_of(1, "a.test", DECISION_ALLOW_SANDBOX, 0), 9000),
                     GRANT_TABLE_CONFLICT);
    assert_true(allows(&grants, "a.test", 9999));
    assert_int_equal(apply(&grants, decision_of(1, "a.test", DECISION_ALLOW_TEMPORARY, 10), 10000),
                     GRANT_TABLE_UNCHANGED);
    assert_false(allows(&grants, "a.test", 10000));

    assert_int_equal(apply(&grants, decision_of(2, "b.test", DECISION_ALLOW_TEMPORARY, UINT32_MAX), 0),
                     GRANT_TABLE_APPLIED);
    assert_true(allows(&grants, "b.test", TTL * 1000 - 1));
    assert_false(allows(&grants, "b.test", TTL * UINT64_C(1000)));
    grant_table_free(&grants);
}

TEST(denial_is_remembered_only_if_the_grant_table_is_told_to)
{
    struct decision denial = decision_of(1, "a.test", DECISION_DENY, 0);

    for (int remembers = 0; remembers <= 1; remembers++) {
        struct grant_table grants = {remembers, TTL};
        assert_non_null(grant_table_raise(&grants, &denial.host, 443, NULL, denial.id, 0));
        assert_int_equal(apply(&grants, denial, 0), GRANT_TABLE_APPLIED);
        assert_int_equal(grant_table_find(&grants, &denial.host, 443, NULL, UINT32_MAX) != NULL, remembers);
        grant_table_free(&grants);
    }
}

TEST(limits_hold_and_lapsed_grants_give_way)
{
    struct grant_table grants = {true, TTL};
    char host[32];

    for (unsigned i = 0; i <= GRANT_TABLE_ENTRIES_MAX; i++) {
        snprintf(host, sizeof host, "n%u.test", i);
        struct decision decision = decision_of(i, host, DECISION_ALLOW_TEMPORARY, 10);
        if (i <= GRANT_TABLE_UNDECIDED_MAX)
            assert_int_equal(grant_table_raise(&grants, &decision.host, 443, NULL, decision.id, 0) != NULL,
                             i < GRANT_TABLE_UNDECIDED_MAX);
        if (i >= GRANT_TABLE_UNDECIDED_MAX)
            assert_int_equal(apply(&grants, decision, 0),
                             i < GRANT_TABLE_ENTRIES_MAX ? GRANT_TABLE_APPLIED : GRANT_TABLE_FULL);
    }
    assert_int_equal(apply(&grants, decision_of(9999, "late.test", DECISION_DENY, 0), 10000),
                     GRANT_TABLE_APPLIED);
    grant_table_forget_decisions(&grants);
    assert_int_equal(grants.count, GRANT_TABLE_UNDECIDED_MAX);
    grant_table_free(&grants);
}

TEST(name_is_allowed_exactly_while_its_last_applied_decision_says_so)
{
    static const char *const hosts[] = {"a.test", "b.test", "c.internal"};
    uint64_t allowed_until[COUNT_OF(hosts)] = {0};
    struct grant_table grants = {true, TTL};
    uint64_t now = 0;

    random_seed(4);
    for (int step = 0; step < 50000; step++, now += random_below(2000)) {
        size_t which = random_below(COUNT_OF(hosts));
        struct decision decision =
            decision_of((unsigned)random_below(3), hosts[which],
                        (enum decision_kind)random_below(DECISION_NONE), (uint32_t)random_below(10));
        if (apply(&grants, decision, now) == GRANT_TABLE_APPLIED)
            allowed_until[which] = decision.kind == DECISION_ALLOW_SANDBOX ? UINT64_MAX
                                   : decision.kind == DECISION_ALLOW_TEMPORARY
                                       ? now + UINT64_C(1000) * decision.seconds_left
                                       : 0;
        assert_int_not_equal(apply(&grants, decision, now), GRANT_TABLE_APPLIED);
        for (size_t i = 0; i < COUNT_OF(hosts); i++)
            assert_int_equal(allows(&grants, hosts[i], now), now < allowed_until[i]);
        assert_true(grants.count <= 2 && allowed_until[2] == 0);
    }
    grant_table_free(&grants);
}

static struct decision decision_on_request(unsigned id, const char *method, const char *path,
                                           enum decision_kind kind)
{
    struct decision decision = decision_of(id, "a.test", kind, 0);

    assert_true(request_line_make(slice_of(method), slice_of(path), &decision.line));
    return decision;
}

static struct grant_entry *find(struct grant_table *grants, struct decision subject, uint64_t now)
{
    return grant_table_find(grants, &subject.host, subject.port, &subject.line, now);
}

TEST(grant_for_a_request_covers_neither_its_host_nor_another_request)
{
    struct grant_table grants = {true, TTL};
    struct decision decision = decision_on_request(1, "POST", "/a", DECISION_ALLOW_SANDBOX);

    assert_int_equal(apply(&grants, decision, 0), GRANT_TABLE_APPLIED);
    assert_non_null(find(&grants, decision, 0));
    assert_false(allows(&grants, "a.test", 0));
    assert_null(find(&grants, decision_on_request(1, "PUT", "/a", DECISION_NONE), 0));
    assert_null(find(&grants, decision_on_request(1, "POST", "/a/", DECISION_NONE), 0));
    grant_table_free(&grants);
}

TEST(once_ends_with_its_use_or_its_time_and_cannot_be_had_twice)
{
    struct grant_table grants = {true, TTL};
    struct decision once = decision_on_request(1, "POST", "/a", DECISION_ALLOW_ONCE);

    assert_int_equal(apply(&grants, once, 0), GRANT_TABLE_UNCHANGED); /* it has raised no such request */
    assert_non_null(grant_table_raise(&grants, &once.host, once.port, &once.line, once.id, 0));
    assert_int_equal(apply(&grants, once, 0), GRANT_TABLE_APPLIED);
    assert_null(find(&grants, once, TTL * UINT64_C(1000)));
    grant_entry_use(find(&grants, once, 1));
    assert_int_equal(apply(&grants, once, 2), GRANT_TABLE_UNCHANGED);
    assert_null(find(&grants, once, 2));
    grant_table_free(&grants);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grant_for_a_request_covers_neither_its_host_nor_another_request),
        cmocka_unit_test(once_ends_with_its_use_or_its_time_and_cannot_be_had_twice),
        cmocka_unit_test(temporary_grant_ends_on_time_and_nothing_renews_or_stretches_it),
        cmocka_unit_test(denial_is_remembered_only_if_the_grant_table_is_told_to),
        cmocka_unit_test(limits_hold_and_lapsed_grants_give_way),
        cmocka_unit_test(name_is_allowed_exactly_while_its_last_applied_decision_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
