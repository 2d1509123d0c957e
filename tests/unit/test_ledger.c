#include "policy/ledger.h"
#include "tests/unit/support.h"

#include <stdio.h>

#define TTL 300

static struct ruling ruling_of(unsigned id, const char *host, enum decision decision, uint32_t seconds_left)
{
    struct ruling ruling = {
        .host = name_of(host), .port = 443, .decision = decision, .seconds_left = seconds_left};

    snprintf(ruling.id.text, sizeof ruling.id.text, "%032x", id);
    return ruling;
}

static enum ledger_result apply(struct ledger *ledger, struct ruling ruling, uint64_t now)
{
    return ledger_apply(ledger, &ruling, now);
}

static bool allows(struct ledger *ledger, const char *host, uint64_t now)
{
    struct hostname name = name_of(host);
    const struct ledger_entry *entry = ledger_find(ledger, &name, 443, now);

    return entry && ledger_verdict(entry->decision, &name).reason == REASON_NONE;
}

TEST(temporary_grant_ends_on_time_and_nothing_renews_or_stretches_it)
{
    struct ledger ledger = {true, TTL};

    assert_int_equal(apply(&ledger, ruling_of(1, "a.test", DECISION_ALLOW_TEMPORARY, 10), 0), LEDGER_APPLIED);
    assert_int_equal(apply(&ledger, ruling_of(1, "a.test", DECISION_ALLOW_TEMPORARY, 10), 9000),
                     LEDGER_UNCHANGED);
    assert_int_equal(apply(&ledger, ruling_of(1, "a.test", DECISION_ALLOW_SANDBOX, 0), 9000),
                     LEDGER_CONFLICT);
    assert_true(allows(&ledger, "a.test", 9999));
    assert_int_equal(apply(&ledger, ruling_of(1, "a.test", DECISION_ALLOW_TEMPORARY, 10), 10000),
                     LEDGER_UNCHANGED);
    assert_false(allows(&ledger, "a.test", 10000));

    assert_int_equal(apply(&ledger, ruling_of(2, "b.test", DECISION_ALLOW_TEMPORARY, UINT32_MAX), 0),
                     LEDGER_APPLIED);
    assert_true(allows(&ledger, "b.test", TTL * 1000 - 1));
    assert_false(allows(&ledger, "b.test", TTL * UINT64_C(1000)));
    ledger_free(&ledger);
}

TEST(denial_is_remembered_only_if_the_ledger_is_told_to)
{
    struct ruling denial = ruling_of(1, "a.test", DECISION_DENY, 0);

    for (int remembers = 0; remembers <= 1; remembers++) {
        struct ledger ledger = {remembers, TTL};
        assert_non_null(ledger_raise(&ledger, &denial.host, 443, denial.id, 0));
        assert_int_equal(apply(&ledger, denial, 0), LEDGER_APPLIED);
        assert_int_equal(ledger_find(&ledger, &denial.host, 443, UINT32_MAX) != NULL, remembers);
        ledger_free(&ledger);
    }
}

TEST(limits_hold_and_lapsed_grants_give_way)
{
    struct ledger ledger = {true, TTL};
    char host[32];

    for (unsigned i = 0; i <= LEDGER_ENTRIES_MAX; i++) {
        snprintf(host, sizeof host, "n%u.test", i);
        struct ruling ruling = ruling_of(i, host, DECISION_ALLOW_TEMPORARY, 10);
        if (i <= LEDGER_UNDECIDED_MAX)
            assert_int_equal(ledger_raise(&ledger, &ruling.host, 443, ruling.id, 0) != NULL,
                             i < LEDGER_UNDECIDED_MAX);
        if (i >= LEDGER_UNDECIDED_MAX)
            assert_int_equal(apply(&ledger, ruling, 0),
                             i < LEDGER_ENTRIES_MAX ? LEDGER_APPLIED : LEDGER_FULL);
    }
    assert_int_equal(apply(&ledger, ruling_of(9999, "late.test", DECISION_DENY, 0), 10000), LEDGER_APPLIED);
    ledger_forget_decisions(&ledger);
    assert_int_equal(ledger.count, LEDGER_UNDECIDED_MAX);
    ledger_free(&ledger);
}

TEST(name_is_allowed_exactly_while_its_last_applied_ruling_says_so)
{
    static const char *const hosts[] = {"a.test", "b.test", "c.internal"};
    uint64_t allowed_until[COUNT_OF(hosts)] = {0};
    struct ledger ledger = {true, TTL};
    uint64_t now = 0;

    random_seed(4);
    for (int step = 0; step < 50000; step++, now += random_below(2000)) {
        size_t which = random_below(COUNT_OF(hosts));
        struct ruling ruling =
            ruling_of((unsigned)random_below(3), hosts[which], (enum decision)random_below(DECISION_NONE),
                      (uint32_t)random_below(10));
        if (apply(&ledger, ruling, now) == LEDGER_APPLIED)
            allowed_until[which] = ruling.decision == DECISION_ALLOW_SANDBOX ? UINT64_MAX
                                   : ruling.decision == DECISION_ALLOW_TEMPORARY
                                       ? now + UINT64_C(1000) * ruling.seconds_left
                                       : 0;
        assert_int_not_equal(apply(&ledger, ruling, now), LEDGER_APPLIED);
        for (size_t i = 0; i < COUNT_OF(hosts); i++)
            assert_int_equal(allows(&ledger, hosts[i], now), now < allowed_until[i]);
        assert_true(ledger.count <= 2 && allowed_until[2] == 0);
    }
    ledger_free(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(temporary_grant_ends_on_time_and_nothing_renews_or_stretches_it),
        cmocka_unit_test(denial_is_remembered_only_if_the_ledger_is_told_to),
        cmocka_unit_test(limits_hold_and_lapsed_grants_give_way),
        cmocka_unit_test(name_is_allowed_exactly_while_its_last_applied_ruling_says_so),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
