#include "channel/channel.h"
#include "config/digest.h"
#include "config/policy_file.h"
#include "system/path.h"
#include "tests/unit/support.h"

TEST(path_is_tidied_by_its_text)
{
    static const char *const rows[][2] = {
        {"/", "/"},      {"//a/./b//", "/a/b"},        {"/a/b/../c", "/a/c"},
        {"/../..", "/"}, {"/a/..b/...", "/a/..b/..."},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        CHECK(strcmp(path_tidy(rows[i][0]), rows[i][1]) == 0, slice_of(rows[i][0]));
}

TEST(path_is_within_whole_names_only)
{
    assert_true(path_is_within("/home/a", "/home/a") && path_is_within("/home/a/b", "/home/a"));
    assert_true(path_is_within("/home", "/") && path_is_within("/", "/"));
    assert_false(path_is_within("/home/ab", "/home/a") || path_is_within("/home", "/home/a"));
    assert_string_equal(path_moved("/a/b/c", "/a", "/x"), "/x/b/c");
    assert_string_equal(path_moved("/a", "/", "/x"), "/x/a");
}

static struct digest read_policy(const char *text, struct policy *policy)
{
    static struct problems problems;
    struct digest digest;

    policy_init(policy);
    CHECK(policy_file_parse(slice_of(text), NULL, policy, &(struct policy_file_notes){0}, &problems),
          slice_of(text));
    assert_true(digest_policy(policy, &digest));
    return digest;
}

TEST(policy_crosses_the_channel_whole)
{
    struct policy sent;
    struct policy received;
    struct digest before = read_policy(
        "network: {mode: isolated, allow_domains: [bücher.example, '*.a.example', 'null'], deny_domains: "
        "[b.example],"
        " approval: deny, temporary_grant_ttl: 31, approval_wait: 2, ech: deny, synthetic_dns: true, "
        "proxy_image: a/b:1,"
        " limits: {connections: 3, memory_mib: 4, head_timeout: 5, connect_timeout: 6, idle_timeout: 7}}",
        &sent);
    json_t *setup = json_pack("{so}", "network", channel_network_block(&sent));
    char *line = json_dumps(setup, JSON_COMPACT);
    struct digest after = read_policy(line, &received);

    assert_string_equal(before.text, after.text);
    free(line);
    json_decref(setup);
    policy_free(&sent);
    policy_free(&received);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(path_is_tidied_by_its_text),
        cmocka_unit_test(path_is_within_whole_names_only),
        cmocka_unit_test(policy_crosses_the_channel_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
