#include "base/writer.h"
#include "config/digest.h"
#include "config/policy_file.h"
#include "tests/unit/support.h"

#define LIST "  allow_domains:\n    - a.example\n    - \"*.b.example\"\n"
#define CLEAN "network:\n" LIST

static struct problems problems;

static const char *look_up(const char *name)
{
    if (strcmp(name, "EMPTY") == 0)
        return "";
    return strcmp(name, "MIRROR") == 0 ? "a.example" : NULL;
}

/* The digest stands for the whole policy. It is empty if the file is refused. */
static struct digest digest_of(struct slice text)
{
    struct policy policy;
    struct digest digest = {""};

    problems.count = 0;
    keys_init_policy(&policy);
    if (policy_file_parse(text, &(struct config){&problems, look_up}, &(struct configuration){&policy}))
        assert_true(digest_policy(&policy, &digest));
    keys_free_policy(&policy);
    return digest;
}

TEST(stored_digests_stay_valid)
{
    assert_string_equal(digest_of(slice_of(CLEAN)).text,
                        "sha256:b447ec075d1c5731d8f154591c12b68dc369c1ee85a2faaed32699cd50c9c7fd");
}

TEST(file_as_people_save_it_is_the_same_policy)
{
    static const char *const rows[] = {
        "\xef\xbb\xbfnetwork:\r\n  allow_domains:\r\n    - a.example \r\n    - '*.b.example'\r\n\r\n",
        "# ours\n---\nversion: 1\nnetwork:\n    mode: AllowList # usual\n    allow_domains:\n    - "
        "a.example\n"
        "    - \"*.b.example\"\n    deny_domains:\n---\n",
        "{\"network\": {\"allow_domains\": [\"*.B.example.\", \" a.example\", \"A.example\"]}}",
        "network:\n" LIST "    -\n  synthetic_dns: no\n  temporary_grant_ttl: \"300\"\n  limits: {}",
        "network:\n  allow_domains: [$MIRROR, \"*.b.example\"]\n",
        "models: [{key: $UNSET}]\nsandbox:\n  use: x:Y\n  network:\n    allow_domains: [a.example, "
        "'*.b.example']\n",
        "shared: &names [a.example, \"*.b.example\"]\nnetwork:\n  allow_domains: *names\n",
        "base: &base\n  ech: deny\n" LIST "network:\n  <<: *base\n  ech: outer\n",
    };
    struct digest clean = digest_of(slice_of(CLEAN));
    char utf16[2 * sizeof CLEAN] = "\xff\xfe";

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        CHECK(strcmp(digest_of(slice_of(rows[i])).text, clean.text) == 0, slice_of(rows[i]));
    for (size_t i = 0; i + 1 < sizeof CLEAN; i++)
        utf16[2 + 2 * i] = CLEAN[i];
    assert_string_equal(digest_of((struct slice){utf16, sizeof utf16}).text, clean.text);
}

TEST(each_key_changes_the_digest_in_its_own_way)
{
    static const char *const rows[] = {
        CLEAN,
        CLEAN "    - b.example\n",
        CLEAN "  deny_domains: [b.example]\n",
        CLEAN "  mode: isolated\n",
        CLEAN "  mode: open\n",
        CLEAN "  approval: deny\n",
        CLEAN "  temporary_grant_ttl: 30\n",
        CLEAN "  temporary_grant_ttl: 3600\n",
        CLEAN "  approval_wait: 30\n",
        CLEAN "  ech: deny\n",
        CLEAN "  synthetic_dns: true\n",
        CLEAN "  proxy_image: example/proxy@sha256:00\n",
        CLEAN "  limits: {connections: 9}\n",
        CLEAN "  limits: {memory_mib: 9}\n",
        CLEAN "  limits: {head_timeout: 9}\n",
        CLEAN "  limits: {connect_timeout: 9}\n",
        CLEAN "  limits: {idle_timeout: 9}\n",
    };
    struct digest seen[COUNT_OF(rows)];

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        seen[i] = digest_of(slice_of(rows[i]));
        CHECK(problems.count == 0, slice_of(rows[i]));
        for (size_t j = 0; j < i; j++)
            CHECK(strcmp(seen[i].text, seen[j].text) != 0, slice_of(rows[i]));
    }
}

TEST(mistake_is_reported_once_with_its_line_and_cure)
{
    static const struct {
        const char *text;
        uint32_t line;
        const char *words;
    } rows[] = {
        {"", 1, "no network block"},
        {"netwrok:\n" LIST, 1, "did you mean \"network\""},
        {"network: yes\n", 1, "must be a block"},
        {CLEAN "    - *.c.example\n", 5, "write \"*.c.example\""},
        {CLEAN "    - *names\n", 5, "refers to no anchor"},
        {CLEAN "    - https://c.example/\n", 5, "write \"c.example\""},
        {CLEAN "    - c.example:\n", 5, "remove the colon"},
        {CLEAN "    - \"c.example\\0.a.example\"\n", 5, "NUL"},
        {CLEAN "    - $UNSET\n", 5, "UNSET is not set"},
        {CLEAN "    - \"c.example\n", 5, "close the quote"},
        {CLEAN "    - b\xfc.example\n", 5, "save the file as UTF-8"},
        {CLEAN "\tech: deny\n", 5, "not tabs"},
        {"```yaml\n" CLEAN "```\n", 1, "Markdown fence"},
        {CLEAN "\u00a0\u00a0deny_domains: [c.example]\n", 5, "no-break space"},
        {CLEAN "  ech:\u00a0deny\n  mode: isolated\n", 5, "no-break space"},
        {CLEAN "\u3000mode: isolated\n", 5, "no-break space"},
        {CLEAN "blocked_domains: [c.example]\n", 5, "indent it under"},
        {CLEAN "  deny_domains: [$EMPTY]\n", 5, "EMPTY is empty"},
        {CLEAN "deny: [c.example]\n", 5, "\"deny_domains\" belongs in"},
        {CLEAN "deny_domains: &unused [c.example]\n", 5, "indent it under"},
        {CLEAN "  blocked_domains: []\n", 5, "did you mean \"deny_domains\""},
        {CLEAN "  whitelist: []\n", 5, "did you mean \"allow_domains\""},
        {CLEAN "  widgets: []\n", 5, "write mode, allow_domains, deny_domains"},
        {CLEAN "    - ${MIRROR}\n", 5, "no braces"},
        {CLEAN "  allow_domains: []\n", 5, "\"allow_domains\" is repeated (first on line 2)"},
        {CLEAN "  denied_domains: []\n", 5, "did you mean \"deny_domains\""},
        {CLEAN "  deny_domains: c.example\n", 5, "must be a list"},
        {CLEAN "  deny_domains: !include more.yaml\n", 5, "YAML tag"},
        {CLEAN "deny_domains: [c.example]\n", 5, "indent it under \"network:\""},
        {CLEAN "  idle_timeout: 5\n", 5, "indent it under \"limits:\""},
        {CLEAN "  mode: closed\n", 5, "allowlist, isolated or open"},
        {CLEAN "  synthetic_dns: 2\n", 5, "true, false"},
        {CLEAN "  temporary_grant_ttl: 29\n", 5, "from 30 to 3600"},
        {CLEAN "  temporary_grant_ttl: 3601\n", 5, "from 30 to 3600"},
        {CLEAN "  temporary_grant_ttl: 5m\n", 5, "without a unit"},
        {CLEAN "  temporary_grant_ttl: 0300\n", 5, "leading zero"},
        {CLEAN "  proxy_image: --privileged\n", 5, "not an image's name"},
        {CLEAN "version: 2\n", 5, "upgrade it"},
        {CLEAN "network: {}\n", 5, "repeated"},
        {CLEAN "sandbox:\n  network: {}\n", 1, "another network block"},
        {CLEAN "---\nnetwork: {}\n", 6, "second YAML document"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice text = slice_of(rows[i].text);
        CHECK(digest_of(text).text[0] == '\0' && problems.count == 1, text);
        CHECK(problems.kept[0].place.line == rows[i].line && strstr(problems.kept[0].text, rows[i].words),
              text);
    }
}

TEST(mistakes_come_in_the_order_of_their_lines)
{
    digest_of(slice_of("network:\n  ech: x\n  allow_domains:\n  - *.a.example\n  - *.b.example\n  - '*'\n"
                       "  colour: red\n  mode: x\n  deny_domains: [\n"));
    assert_true(problems.count >= 7);
    for (uint32_t i = 0; i < 6; i++)
        assert_int_equal(problems.kept[i].place.line, ((uint32_t[]){2, 4, 5, 6, 7, 8})[i]);
}

static bool is_refused_for(const struct writer *file, const char *words)
{
    assert_false(file->failed);
    return digest_of(writer_result(file)).text[0] == '\0' && strstr(problems.kept[0].text, words);
}

TEST(file_past_a_limit_is_refused)
{
    static char text[8 * MIB + 1];
    struct writer file = WRITER_OVER(text);

    writer_text(&file, CLEAN "#");
    memset(text + file.length, 'x', sizeof text - file.length);
    assert_string_not_equal(digest_of((struct slice){text, 8 * MIB}).text, "");
    file.length = sizeof text;
    assert_true(is_refused_for(&file, "8 MiB"));

    file.length = 0;
    writer_text(&file, CLEAN "other: ");
    for (int i = 0; i < 100000; i++)
        writer_char(&file, '[');
    assert_true(is_refused_for(&file, "64 levels"));

    file.length = 0;
    writer_text(&file, "m0: &m0 {ech: deny}\n");
    for (int i = 1; i < 40; i++)
        writer_format(&file, "m%d: &m%d {<<: [*m%d, *m%d]}\n", i, i, i - 1, i - 1);
    writer_text(&file, "network: *m39\n");
    assert_true(is_refused_for(&file, "too many merges"));
}

TEST(damaged_file_is_read_or_refused_with_a_place)
{
    struct slice sample = slice_of("x: &x {ech: deny}\n" CLEAN "  <<: *x\n  limits: {connections: 10}\n");

    random_seed(5);
    for (int i = 0; i < 10000; i++) {
        struct slice text = random_mutation(sample);
        CHECK(digest_of(text).text[0] || (problems.kept[0].place.line > 0 && problems.kept[0].text[0]), text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stored_digests_stay_valid),
        cmocka_unit_test(file_as_people_save_it_is_the_same_policy),
        cmocka_unit_test(each_key_changes_the_digest_in_its_own_way),
        cmocka_unit_test(mistake_is_reported_once_with_its_line_and_cure),
        cmocka_unit_test(mistakes_come_in_the_order_of_their_lines),
        cmocka_unit_test(file_past_a_limit_is_refused),
        cmocka_unit_test(damaged_file_is_read_or_refused_with_a_place),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
