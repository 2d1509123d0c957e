#include "audit/entry.h"
#include "audit/timestamp.h"
#include "system/lines.h"
#include "tests/unit/support.h"

static const char sample[] = "{\"v\":1,\"time\":\"2026-01-05T10:00:00.123Z\",\"event\":\"egress\","
                             "\"sandbox\":\"job\",\"instance\":\"9f2c\","
                             "\"conn\":41,\"host\":\"a\\\\x1b\\\".test\",\"port\":443,\"ech\":true,\"later\":"
                             "[1.5,{\"a\":null}],\"sni\":\"\\u0041\"}";

TEST(what_is_taken_for_a_record_is_one_to_a_json_library_too)
{
    size_t taken = 0;

    random_seed(6);
    for (int i = 0; i < 100000; i++) {
        struct slice line = i == 0 ? slice_of(sample) : random_mutation(slice_of(sample));
        struct audit_entry entry;
        json_error_t error;

        if (entry_parse(line, &entry) > ENTRY_AFTER_A_TORN_ONE)
            continue;
        json_t *parsed = json_loadb(entry.json.data, entry.json.length, JSON_ALLOW_NUL, &error);
        struct slice host = entry.fields[FIELD_HOST];
        CHECK(parsed || json_error_code(&error) == json_error_numeric_overflow || contains(line, "\\u"),
              line);
        CHECK(!parsed || !json_is_string(json_object_get(parsed, "host")) || slice_has(host, '\\') ||
                  slice_equals(host, json_text(parsed, "host")),
              line);
        for (size_t at = 0; at < entry.json.length; at++)
            CHECK(entry.json.data[at] >= ' ' && entry.json.data[at] <= '~', line);
        json_decref(parsed);
        taken++;
    }
    assert_true(taken > 1000);
}

TEST(no_part_of_a_record_is_taken_for_one)
{
    struct audit_entry entry;

    for (size_t length = strlen("{\"v\":"); length < strlen(sample); length++)
        assert_int_equal(entry_parse(slice_first(slice_of(sample), length), &entry), ENTRY_TORN);
}

TEST(time_is_an_age_or_a_date)
{
    static const char *const rows[][2] = {
        {"90s", "2026-01-05T09:58:30.000Z"},
        {"1h30m", "2026-01-05T08:30:00.000Z"},
        {"1w", "2025-12-29T10:00:00.000Z"},
        {"9999999w", "1970-01-01T00:00:00.000Z"},
        {"2024-02-29", "2024-02-29T00:00:00.000Z"},
        {"2026-01-05 10:07", "2026-01-05T10:07:00.000Z"},
        {"2026-01-05T10:07:08.123456Z", "2026-01-05T10:07:08.123Z"},
        {"2026-01-05T00:30-02:30", "2026-01-05T03:00:00.000Z"},
        {"2025-02-29", NULL},
        {"26-01-05", NULL},
        {"2026-01-05T10", NULL},
        {"2026-01-05T25:00", NULL},
        {"1.5h", NULL},
        {"h", NULL},
        {"", NULL},
        {"2M", NULL},
    };
    int64_t now = timestamp_to_ms(&(struct timestamp){"2026-01-05T10:00:00.000Z"});

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct timestamp timestamp;
        bool is_read = timestamp_parse(slice_of(rows[i][0]), now, &timestamp);
        CHECK(rows[i][1] ? is_read && strcmp(timestamp.text, rows[i][1]) == 0 : !is_read,
              slice_of(rows[i][0]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_taken_for_a_record_is_one_to_a_json_library_too),
        cmocka_unit_test(no_part_of_a_record_is_taken_for_one),
        cmocka_unit_test(time_is_an_age_or_a_date),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
