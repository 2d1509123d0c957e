#include "policy/target.h"
#include "tests/unit/support.h"

#include <arpa/inet.h>
#include <stdio.h>

TEST(name_is_made_canonical_or_refused_with_its_cause)
{
    static const struct {
        struct slice text;
        enum hostname_status status;
        const char *canonical;
    } rows[] = {
        {BYTES("Example.COM."), HOSTNAME_VALID, "example.com"},
        {BYTES("localhost"), HOSTNAME_VALID, "localhost"},
        {BYTES("_srv.a_b.-x-.example"), HOSTNAME_VALID, "_srv.a_b.-x-.example"},
        {BYTES("1.2.3.4.example"), HOSTNAME_VALID, "1.2.3.4.example"},
        {BYTES("a.0xg"), HOSTNAME_VALID, "a.0xg"},
        {BYTES(""), HOSTNAME_EMPTY, ""},
        {BYTES("."), HOSTNAME_EMPTY, ""},
        {BYTES(".example"), HOSTNAME_EMPTY_LABEL, ""},
        {BYTES("a..example"), HOSTNAME_EMPTY_LABEL, ""},
        {BYTES("example.."), HOSTNAME_EMPTY_LABEL, ""},
        {BYTES("other.example\0.allowed.example"), HOSTNAME_BAD_CHARACTER, ""},
        {BYTES("allowed.example\0"), HOSTNAME_BAD_CHARACTER, ""},
        {BYTES("a\\.example"), HOSTNAME_BAD_CHARACTER, ""},
        {BYTES("a%2e.example"), HOSTNAME_BAD_CHARACTER, ""},
        {BYTES("a b.example"), HOSTNAME_BAD_CHARACTER, ""},
        {BYTES("*.example"), HOSTNAME_BAD_CHARACTER, ""},
        {BYTES("bücher.example"), HOSTNAME_BAD_CHARACTER, ""},
    };
    struct hostname name;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        CHECK(hostname_parse(rows[i].text, &name) == rows[i].status, rows[i].text);
        CHECK(slice_equals(hostname_slice(&name), rows[i].canonical), rows[i].text);
    }
}

TEST(size_limits_are_those_of_dns)
{
    char text[300];
    struct hostname name;

    memset(text, 'a', sizeof text);
    assert_int_equal(hostname_parse((struct slice){text, 63}, &name), HOSTNAME_VALID);
    assert_int_equal(hostname_parse((struct slice){text, 64}, &name), HOSTNAME_LABEL_TOO_LONG);
    text[63] = text[127] = text[191] = '.';
    assert_int_equal(hostname_parse((struct slice){text, 253}, &name), HOSTNAME_VALID);
    assert_int_equal(hostname_parse((struct slice){text, 254}, &name), HOSTNAME_TOO_LONG);
    text[253] = '.';
    assert_int_equal(hostname_parse((struct slice){text, 254}, &name), HOSTNAME_VALID);
    assert_int_equal(name.length, 253);
}

TEST(every_spelling_of_an_address_is_a_literal)
{
    static const char *const rows[] = {
        "127.0.0.1",  "127.0.0.1.", "127.1",  "0177.0.0.1",       "0x7f.0.0.1",     "0X7F000001",
        "2130706433", "0",          "1.0x",   "999.999.999.999",  "a.b.1",          "::",
        "::1",        "[::1]",      "1::2:3", "[::ffff:1.2.3.4]", "[fe80::1%eth0]", "FE80::1%25eth0",
    };
    struct hostname name;

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        CHECK(hostname_parse(slice_of(rows[i]), &name) == HOSTNAME_IP_LITERAL, slice_of(rows[i]));
}

TEST(whatever_the_c_library_takes_for_an_address_is_a_literal)
{
    size_t addresses = 0;

    random_seed(1);
    for (int i = 0; i < 100000; i++) {
        struct slice text = random_text(i % 2 ? "0127xXf.." : "01f::.", 12);
        struct hostname name;
        struct in6_addr ipv6;
        char terminated[16];

        snprintf(terminated, sizeof terminated, "%.*s", SLICE_ARGS(text));
        if (inet_aton(terminated, &(struct in_addr){0}) || inet_pton(AF_INET6, terminated, &ipv6) == 1) {
            CHECK(hostname_parse(text, &name) == HOSTNAME_IP_LITERAL, text);
            addresses++;
        }
    }
    assert_true(addresses > 1000);
}

TEST(canonical_form_is_a_fixed_point)
{
    size_t valid = 0;

    random_seed(2);
    for (int i = 0; i < 50000; i++) {
        struct slice text = random_mutation(slice_of("Www.Ex-ample_1.COM."));
        struct hostname once;
        struct hostname twice;

        if (hostname_parse(text, &once) != HOSTNAME_VALID)
            continue;
        CHECK(strspn(once.text, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == once.length, text);
        CHECK(hostname_parse(hostname_slice(&once), &twice) == HOSTNAME_VALID, text);
        CHECK(hostname_equals(&once, &twice), text);
        valid++;
    }
    assert_true(valid > 1000);
}

TEST(operators_unicode_becomes_punycode)
{
    static const struct {
        const char *text;
        const char *canonical;
    } rows[] = {
        {"BÜCHER.example.", "xn--bcher-kva.example"},
        {"bu\xcc\x88"
         "cher.example",
         "xn--bcher-kva.example"},
        {"ｅxample。com", "example.com"},
        {"１２７.0.0.1", ""},
        {"b\xfc.example", ""},
    };
    struct hostname name;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice text = slice_of(rows[i].text);
        CHECK((hostname_parse_unicode(text, &name) == HOSTNAME_VALID) == (rows[i].canonical[0] != 0), text);
        CHECK(strcmp(name.text, rows[i].canonical) == 0, text);
    }
}

TEST(target_is_a_host_and_a_port_and_nothing_else)
{
    static const struct {
        const char *text;
        const char *host; /* NULL if it is refused; empty for a literal */
        uint16_t default_port;
        uint16_t port;
    } rows[] = {
        {"A.example.:443", "a.example", 0, 443},
        {"a.example:65535", "a.example", 0, 65535},
        {"a.example", "a.example", 80, 80},
        {"a.example:", "a.example", 80, 80},
        {"[::1]:443", "", 0, 443},
        {"1.2.3.4:80", "", 0, 80},
        {"a.example", NULL, 0},
        {"a.example:0", NULL, 80},
        {"a.example:65536", NULL, 80},
        {"a.example:18446744073709552059", NULL, 80},
        {"a.example:+443", NULL, 80},
        {"a.example:443:443", NULL, 80},
        {"user@a.example:443", NULL, 80},
        {"[a.example]:443", NULL, 80},
        {":443", NULL, 80},
    };
    struct target target;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice text = slice_of(rows[i].text);
        CHECK((target_parse(text, rows[i].default_port, &target).reason == REASON_NONE) ==
                  (rows[i].host != NULL),
              text);
        if (!rows[i].host)
            continue;
        CHECK(strcmp(target.host.text, rows[i].host) == 0 && target.port == rows[i].port, text);
        CHECK(target.is_literal == (rows[i].host[0] == '\0'), text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(name_is_made_canonical_or_refused_with_its_cause),
        cmocka_unit_test(size_limits_are_those_of_dns),
        cmocka_unit_test(every_spelling_of_an_address_is_a_literal),
        cmocka_unit_test(whatever_the_c_library_takes_for_an_address_is_a_literal),
        cmocka_unit_test(canonical_form_is_a_fixed_point),
        cmocka_unit_test(operators_unicode_becomes_punycode),
        cmocka_unit_test(target_is_a_host_and_a_port_and_nothing_else),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
