#include "base/writer.h"
#include "proxy/core/client_hello.h"
#include "tests/unit/support.h"

#define SNI(name) "\0\0\0\x0e\0\x0c\0\0\x09" name /* for a name of 9 bytes */
#define OURS SNI("a.example")
#define PADDING "\0\x15\0\3\0\0\0"
#define ECH "\xfe\x0d\0\1\0"

static void put16(struct writer *writer, size_t value)
{
    writer_slice(writer, (struct slice){(char[]){(char)(value >> 8), (char)value}, 2});
}

static struct slice message_with(struct slice extensions)
{
    static const char front[2 + 32 + 7] = {3, 3, [34] = 0, 0, 2, 0x13, 1, 1, 0};
    static char text[CLIENT_HELLO_MAX];
    struct writer message = WRITER_OVER(text);

    put16(&message, 0x0100);
    put16(&message, sizeof front + 2 + extensions.length);
    writer_slice(&message, (struct slice){front, sizeof front});
    put16(&message, extensions.length);
    writer_slice(&message, extensions);
    return writer_result(&message);
}

static struct slice in_records(struct slice message, size_t size)
{
    static char text[2 * CLIENT_HELLO_MAX];
    struct writer records = WRITER_OVER(text);

    for (; message.length > 0; message = slice_after(message, size)) {
        writer_text(&records, "\x16\x03\x01");
        put16(&records, slice_first(message, size).length);
        writer_slice(&records, slice_first(message, size));
    }
    return writer_result(&records);
}

/* "pass", "more", or the word of the refusal, when the bytes arrive `step` at a time. */
static const char *judge(struct slice bytes, size_t step, enum policy_ech ech)
{
    struct hostname target = name_of("a.example");
    struct client_hello_scan scan = {0};
    struct client_hello hello;

    for (size_t size = step; size < bytes.length + step; size += step) {
        struct refusal refusal = client_hello_check(&scan, slice_first(bytes, size), &target, ech, &hello);
        if (refusal.reason)
            return reason_facts(refusal.reason)->word;
        if (hello.is_whole)
            return "pass";
    }
    return "more";
}

TEST(hello_passes_with_exactly_one_name_in_any_records_and_reads)
{
    static const struct {
        struct slice extensions;
        const char *result;
        enum policy_ech ech;
    } rows[] = {
        {BYTES(OURS), "pass", ECH_DENY},
        {BYTES(PADDING SNI("A.EXAMPLE") ECH), "pass"},
        {BYTES(OURS ECH), "ech_denied", ECH_DENY},
        {BYTES(OURS "\xff\xce\0\0"), "ech_denied", ECH_DENY},
        {BYTES(""), "sni_missing"},
        {BYTES(PADDING), "sni_missing"},
        {BYTES("\0\x15\0\x12" OURS), "sni_missing"},
        {BYTES(SNI("b.example")), "sni_mismatch"},
        {BYTES(SNI("a.exampl\0")), "sni_mismatch"},
        {BYTES(OURS OURS), "sni_mismatch"},
        {BYTES(SNI("b.example") OURS), "sni_mismatch"},
        {BYTES("\0\0\0\0"), "not_tls"},
        {BYTES("\0\0\0\x0e\0\x0c\1\0\x09"
               "a.example"),
         "not_tls"},
        {BYTES("\0\0\0\x0f\0\x0c\0\0\x09"
               "a.example!"),
         "not_tls"},
        {BYTES(OURS "\0\x15\0\1"), "not_tls"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice message = message_with(rows[i].extensions);
        for (size_t size = 1; size <= message.length; size++) {
            struct slice bytes = in_records(message, size);
            CHECK(strcmp(judge(bytes, bytes.length, rows[i].ech), rows[i].result) == 0, bytes);
            CHECK(strcmp(judge(bytes, 1, rows[i].ech), rows[i].result) == 0, bytes);
        }
    }
}

TEST(what_cannot_become_a_hello_is_refused_at_once)
{
    static const struct {
        struct slice bytes;
        const char *result;
    } rows[] = {
        {BYTES("G"), "not_tls"},
        {BYTES("\x80"), "not_tls"},
        {BYTES("\x16\x02"), "not_tls"},
        {BYTES("\x16\x03\x01\0\0"), "not_tls"},
        {BYTES("\x16\x03\x01\x40\x01"), "not_tls"},
        {BYTES("\x16\x03\x01\x40\x00"), "more"},
        {BYTES("\x16\x03\x01\0\4\2\0\0\x40"), "not_tls"},
        {BYTES("\x16\x03\x01\0\4\1\0\0\x40\x17"), "not_tls"},
        {BYTES("\x16\x03\x01\0\4\1\1\0\0"), "head_too_large"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        CHECK(strcmp(judge(rows[i].bytes, 1, ECH_OUTER), rows[i].result) == 0, rows[i].bytes);
}

TEST(second_hello_in_the_same_record_is_refused)
{
    char text[256];
    struct writer both = WRITER_OVER(text);

    writer_slice(&both, message_with((struct slice)BYTES(OURS)));
    writer_slice(&both, message_with((struct slice)BYTES(SNI("b.example"))));
    assert_string_equal(judge(in_records(writer_result(&both), 1000), 1, ECH_OUTER), "not_tls");
}

TEST(damaged_hello_passes_only_with_the_name_intact)
{
    struct slice sample = in_records(message_with((struct slice)BYTES(PADDING OURS ECH)), 1000);
    size_t passed = 0;

    random_seed(8);
    for (int i = 0; i < 50000; i++) {
        struct slice bytes = random_mutation(sample);
        const char *result = judge(bytes, bytes.length, ECH_OUTER);
        bool has_name = false;

        CHECK(strcmp(judge(bytes, 1 + random_below(9), ECH_OUTER), result) == 0, bytes);
        if (strcmp(result, "pass") != 0)
            continue;
        for (size_t at = 0; at < bytes.length; at++)
            has_name |= slice_same_nocase(slice_first(slice_after(bytes, at), 18), (struct slice)BYTES(OURS));
        CHECK(has_name, bytes);
        passed++;
    }
    assert_true(passed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hello_passes_with_exactly_one_name_in_any_records_and_reads),
        cmocka_unit_test(what_cannot_become_a_hello_is_refused_at_once),
        cmocka_unit_test(second_hello_in_the_same_record_is_refused),
        cmocka_unit_test(damaged_hello_passes_only_with_the_name_intact),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
