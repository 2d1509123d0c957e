#include "proxy/core/answer.h"
#include "tests/unit/support.h"

TEST(advice_under_deerflow_names_nothing_that_is_missing_there)
{
    static const char *const missing[] = {"--",
                                          "`postern",
                                          "X-Postern-Token",
                                          "deny_domains",
                                          "network.limits",
                                          "network.upload",
                                          "network.upstream",
                                          "resume",
                                          "person's decision"};

    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        for (int is_asked = 0; is_asked < 2; is_asked++) {
            char text[ANSWER_MAX];
            struct writer answer = WRITER_OVER(text);
            struct answer_subject subject = {.request_id = is_asked ? "1" : "",
                                             .platform = PLATFORM_DEERFLOW};

            answer_in_http(refusal_of(reason, NULL), subject, &answer);
            assert_false(answer.failed);
            for (size_t i = 0; i < COUNT_OF(missing); i++)
                CHECK(!contains(writer_result(&answer), missing[i]), writer_result(&answer));
        }
    }
}

TEST(advice_in_a_pod_names_no_flag)
{
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        struct slice cure = slice_of(reason_cure(reason, PLATFORM_KUBERNETES));

        /* A pod publishes no port, and so has no token. */
        CHECK(reason == REASON_BAD_TOKEN || !contains(cure, "--"), cure);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(advice_under_deerflow_names_nothing_that_is_missing_there),
        cmocka_unit_test(advice_in_a_pod_names_no_flag),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
