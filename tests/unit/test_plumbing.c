#include "audit/record.h"
#include "base/json.h"
#include "base/reader.h"
#include "net/socket_address.h"
#include "proxy/log/audit_log.h"
#include "tests/unit/support.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

TEST(reader_stays_failed_after_reading_past_its_end)
{
    struct reader reader = reader_of((struct slice)BYTES("\1\2\0\1x\5abc"));

    assert_int_equal(reader_u16(&reader), 0x0102);
    struct reader inner = reader_vector16(&reader);
    assert_int_equal(reader_u16(&inner), 0);
    assert_true(inner.failed && !reader.failed);
    assert_true(reader_vector8(&reader).failed);
    assert_int_equal(reader_u8(&reader), 0);
    assert_false(reader_has_more(&reader) || reader_is_spent(&reader));
}

TEST(writer_leaves_out_what_does_not_fit_and_all_after_it)
{
    char text[4];
    struct writer writer = WRITER_OVER(text);

    writer_text(&writer, "abc");
    writer_text(&writer, "de");
    writer_char(&writer, 'f');
    assert_true(writer.failed && slice_equals(writer_result(&writer), "abc"));
}

TEST(controls_are_escaped_for_a_terminal)
{
    char text[64];
    struct writer writer = WRITER_OVER(text);

    writer_printable(&writer, (struct slice)BYTES("ü\x1b[\0\x7f\xc2\x9b\n\x9b"));
    assert_true(slice_equals(writer_result(&writer), "ü\\x1b[\\x00\\x7f\\xc2\\x9b\\x0a\\x9b"));
}

TEST(record_is_one_line_of_ascii_json)
{
    struct audit_identity identity = {"job-7", {"9f2c"}};
    struct audit_record record;

    audit_record_begin(&record, &identity, (struct timespec){1767607200, 123999999}, "egress");
    audit_record_number(&record, "conn", UINT64_MAX);
    audit_record_bytes(&record, "sni", (struct slice)BYTES("\"\\\n\xff"));
    assert_true(slice_equals(audit_record_end(&record),
                             "{\"v\":1,\"time\":\"2026-01-05T10:00:00.123Z\",\"event\":\"egress\","
                             "\"sandbox\":\"job-7\",\"instance\":\"9f2c\",\"conn\":18446744073709551615,"
                             "\"sni\":\"\\\"\\\\x5c\\\\x0a\\\\xff\"}\n"));
}

TEST(record_has_room_for_two_hostile_values)
{
    static const char zeros[70000];
    struct audit_record record;

    audit_record_begin(&record, &(struct audit_identity){"job-7"}, (struct timespec){0}, "egress");
    audit_record_bytes(&record, "target", (struct slice){zeros, sizeof zeros});
    audit_record_bytes(&record, "sni", (struct slice){zeros, sizeof zeros});
    assert_in_range(audit_record_end(&record).length, 2550, AUDIT_LINE_MAX - 1024);
}

TEST(socket_address_is_numeric_with_an_optional_port)
{
    static const char *const rows[][2] = {
        {"127.0.0.1:80", "127.0.0.1:80"},
        {"localhost", "127.0.0.1:53"},
        {"[::1]:0", "[::1]:0"},
        {"::1", "[::1]:53"},
        {"a.example:80", NULL},
        {"127.1", NULL},
        {"127.0.0.1:65536", NULL},
        {"[", NULL},
        {"", NULL},
    };
    union socket_address address;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice row = slice_of(rows[i][0]);
        CHECK(socket_address_parse(rows[i][0], 53, &address) == (rows[i][1] != NULL), row);
        CHECK(!rows[i][1] || strcmp(socket_address_format(&address).text, rows[i][1]) == 0, row);
    }
}

TEST(stop_is_the_last_record_and_leaves_none_unwritten)
{
    static uv_loop_t loop;
    static struct audit_log log;
    struct audit_record late;
    char text[512] = "";

    uv_loop_init(&loop);
    audit_log_start(&log, &loop, memfd_create("log", 0), (struct audit_identity){"box", {"1"}});
    audit_log_end(&log);
    audit_log_begin(&log, &late, "approval");
    assert_false(audit_log_add(&log, &late, AUDIT_ORDINARY));
    audit_log_add_line(&log, slice_of("{}\n"));
    assert_int_equal(audit_log_unwritten(&log), 0);

    audit_log_flush(&log);
    assert_true(pread(log.fd, text, sizeof text - 1, 0) > 0);
    assert_non_null(strstr(text, "\"event\":\"stop\""));
    assert_string_equal(strchr(text, '\n'), "\n");
}

static int allocations_left;

static void *fail_once(size_t size)
{
    return --allocations_left == 0 ? NULL : malloc(size);
}

static void json_is_parsed_whole_or_not_at_all_when_memory_runs_out(void **state)
{
    (void)state;
    json_set_alloc_funcs(fail_once, free);
    for (int count = 1; count < 20; count++) {
        allocations_left = count;
        json_t *parsed =
            json_parse(slice_of("{\"fourteen bytes\": \"a value that is longer than thirty-two bytes\"}"), 0);

        if (allocations_left > 0)
            assert_string_equal(json_text(parsed, "fourteen bytes"),
                                "a value that is longer than thirty-two bytes");
        else
            assert_null(parsed);
        json_decref(parsed);
    }
    json_set_alloc_funcs(malloc, free);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reader_stays_failed_after_reading_past_its_end),
        cmocka_unit_test(writer_leaves_out_what_does_not_fit_and_all_after_it),
        cmocka_unit_test(controls_are_escaped_for_a_terminal),
        cmocka_unit_test(record_is_one_line_of_ascii_json),
        cmocka_unit_test(json_is_parsed_whole_or_not_at_all_when_memory_runs_out),
        cmocka_unit_test(record_has_room_for_two_hostile_values),
        cmocka_unit_test(socket_address_is_numeric_with_an_optional_port),
        cmocka_unit_test(stop_is_the_last_record_and_leaves_none_unwritten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
