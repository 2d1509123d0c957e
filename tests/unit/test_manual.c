/* The manual covers what the program's own tables hold. */

#include <glob.h>

#include "config/keys.h"
#include "policy/reason.h"
#include "tests/unit/support.h"

static const char *read_pages(const char *pattern)
{
    struct string_list texts = {0};
    glob_t pages;

    assert_int_equal(glob(arena_format("%s/%s", MANUAL_FOLDER, pattern), 0, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        FILE *file = fopen(pages.gl_pathv[i], "re");
        char *text = arena_alloc(MIB);

        assert_true(file && fread(text, 1, MIB - 1, file) > 0);
        fclose(file);
        STRING_LIST_ADD(&texts, text);
    }
    globfree(&pages);
    return string_list_join(texts, "\n");
}

TEST(each_reason_has_a_row_with_its_cure)
{
    const char *page = read_pages("troubleshooting.md");
    size_t rows = 0;

    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        CHECK(strstr(page, arena_format("\n| `%s` |", reason_facts(reason)->word)),
              slice_of(reason_facts(reason)->word));
    for (const char *row = page; (row = strstr(row + 1, "\n| `"));) {
        struct slice word = {row + 4, strspn(row + 4, "abcdefghijklmnopqrstuvwxyz_")};

        if (slice_starts_with(slice_of(word.data + word.length), "` |"))
            rows++;
    }
    assert_int_equal(rows, REASON_COUNT - 1);
}

static bool mentions(const char *manual, const char *flag)
{
    for (const char *found = manual; (found = strstr(found + 1, flag));) {
        if (strspn(found + strlen(flag), "abcdefghijklmnopqrstuvwxyz-") == 0)
            return true;
    }
    return false;
}

TEST(each_flag_of_the_table_is_in_the_manual)
{
    const char *manual = read_pages("*.md");

    for (const struct key *key = keys; key < keys + key_count; key++)
        CHECK(!key->flag || mentions(manual, arena_format("--%s", key->flag)), slice_of(key->flag));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_reason_has_a_row_with_its_cure),
        cmocka_unit_test(each_flag_of_the_table_is_in_the_manual),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
