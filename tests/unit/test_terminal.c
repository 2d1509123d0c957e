#include "sandbox/files/stopped_writes.h"
#include "sandbox/terminal/keys.h"
#include "sandbox/terminal/screen.h"
#include "tests/unit/support.h"

TEST(key_counts_only_alone_and_in_each_form_that_terminals_have)
{
    static const char *const keys[] = {"\035", "\033[93;5u", "\033[93;5:1u", "\033[93:125;133u",
                                       "\033[27;5;93~"};
    static const char *const others[] = {"",
                                         "]",
                                         "a\035",
                                         "\035\035",
                                         "\033[93u",
                                         "\033[93;6u",
                                         "\033[93;5:3u",
                                         "\033[?5u",
                                         "\033[93;5R",
                                         "\033[93;5u\033[93;5u",
                                         "\033[200~\035\033[201~",
                                         "\033["};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        CHECK(keys_is_control(slice_of(keys[i]), ']'), slice_of(keys[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CHECK(!keys_is_control(slice_of(others[i]), ']'), slice_of(others[i]));
}

TEST(only_what_a_command_has_left_on_is_undone)
{
    static const char *const rows[][2] = {
        {"plain \033[1;31mred\033[0m\r\n", ""},
        {"\033[?25l\033[?25h\033[?1049h\033[?1049l", ""},
        {"\033[31m", "\033[m"},
        {"\033[?25;7l\033[?2004h", "\033[?7h\033[?25h\033[?2004l"},
        {"\033[>1u\033[?1049h\033[>5u\033[>1u", "\033[<2u\033[?1049l\033[<1u"},
        {"\033=\033[>4;2m\033[6 q\033(0", "\033>\033[>4m\033[0 q\033(B"},
        {"\033[?1000h\033c", ""},
        {"\033]2;never ends", "\030\033\\"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char bytes[KIB];
        struct writer output = WRITER_OVER(bytes);
        struct screen screen = {0};

        screen_feed(&screen, slice_of(rows[i][0]));
        screen_write_leaving(&screen, &output);
        CHECK(slice_equals(writer_result(&output), rows[i][1]), slice_of(rows[i][0]));
    }
}

TEST(replay_starts_at_the_last_clear_and_has_no_query)
{
    char bytes[KIB];
    struct screen screen = {.record = WRITER_OVER(bytes)};

    screen_feed(&screen,
                slice_of("\033[?1049hgone\033[44m\033[2J\033[2;3Hkept\a\033[6n\033]11;?\033\\\033[c!"));
    assert_true(slice_equals(writer_result(&screen.record), "\033[44m\033[2;3Hkept!"));
}

TEST(complaint_is_believed_only_where_the_mounts_agree)
{
    static const char *const rows[][2] = {
        {"touch: cannot touch '/data/x': Read-only file system\n",
         "/data/x is in the read-only mount of /usr"},
        {"EROFS: read-only file system, open '../data/x'\n", "/data/x is in the read-only mount of /usr"},
        {"/usr/bin/sh: 1: cannot create /opt/x: Read-only file system\r\n",
         "/opt/x is the system's, which is read-only in the sandbox"},
        {"cannot touch '/workspace/x': Read-only file system\n", ""},
        {"cannot touch '/data/x': Permission denied\n", ""},
    };
    struct mount_table table = {.working_folder = "/workspace"};

    mounts_append(&table.mounts, (struct mount){"/usr", "/data", MOUNT_READ_ONLY});
    mounts_append(&table.mounts, (struct mount){"/tmp", "/workspace", MOUNT_WRITABLE});
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice line = slice_of(rows[i][0]);
        struct stopped_writes writes = {&table};

        stopped_writes_read(&writes, slice_first(line, 30));
        stopped_writes_read(&writes, slice_after(line, 30));
        CHECK(strcmp(string_list_join(writes.explanations, ""), rows[i][1]) == 0, line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(key_counts_only_alone_and_in_each_form_that_terminals_have),
        cmocka_unit_test(only_what_a_command_has_left_on_is_undone),
        cmocka_unit_test(replay_starts_at_the_last_clear_and_has_no_query),
        cmocka_unit_test(complaint_is_believed_only_where_the_mounts_agree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
