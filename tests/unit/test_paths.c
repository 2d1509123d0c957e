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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(path_is_tidied_by_its_text),
        cmocka_unit_test(path_is_within_whole_names_only),

    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
