#include "net/socket_address.h"
#include "tests/unit/support.h"

static const struct address_rules plain_rules;

/* Each range with both edges, and whether the addresses next to them are public. */
static const struct {
    const char *first;
    const char *last;
    const char *kind;
    bool is_public_below;
    bool is_public_above;
} ranges[] = {
    {"0.0.0.0", "0.255.255.255", "unspecified", false, true},
    {"10.0.0.0", "10.255.255.255", "private", true, true},
    {"100.64.0.0", "100.127.255.255", "shared", true, true},
    {"100.100.100.200", "100.100.100.200", "metadata", false, false},
    {"127.0.0.0", "127.255.255.255", "loopback", true, true},
    {"168.63.129.16", "168.63.129.16", "metadata", true, true},
    {"169.254.0.0", "169.254.255.255", "link_local", true, true},
    {"169.254.169.254", "169.254.169.254", "metadata", false, false},
    {"169.254.170.2", "169.254.170.2", "metadata", false, false},
    {"172.16.0.0", "172.31.255.255", "private", true, true},
    {"192.0.0.0", "192.0.0.255", "reserved", true, true},
    {"192.0.0.192", "192.0.0.192", "metadata", false, false},
    {"192.0.2.0", "192.0.2.255", "documentation", true, true},
    {"192.31.196.0", "192.31.196.255", "reserved", true, true},
    {"192.52.193.0", "192.52.193.255", "reserved", true, true},
    {"192.88.99.0", "192.88.99.255", "reserved", true, true},
    {"192.168.0.0", "192.168.255.255", "private", true, true},
    {"192.175.48.0", "192.175.48.255", "reserved", true, true},
    {"198.18.0.0", "198.19.255.255", "synthetic", true, true},
    {"198.51.100.0", "198.51.100.255", "documentation", true, true},
    {"203.0.113.0", "203.0.113.255", "documentation", true, true},
    {"224.0.0.0", "239.255.255.255", "multicast", true, false},
    {"240.0.0.0", "255.255.255.255", "reserved", false, false},
    {"::", "::", "unspecified", false, false},
    {"::1", "::1", "loopback", false, false},
    {"::2", "::255.255.255.255", "reserved", false, false},
    {"64:ff9b:1::", "64:ff9b:1:ffff:ffff:ffff:ffff:ffff", "private", false, false},
    {"100::", "1fff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "reserved", false, true},
    {"2001::", "2001:1ff:ffff:ffff:ffff:ffff:ffff:ffff", "reserved", true, true},
    {"2001:db8::", "2001:db8:ffff:ffff:ffff:ffff:ffff:ffff", "documentation", true, true},
    {"2620:4f:8000::", "2620:4f:8000:ffff:ffff:ffff:ffff:ffff", "reserved", true, true},
    {"3fff::", "3fff:fff:ffff:ffff:ffff:ffff:ffff:ffff", "documentation", true, true},
    {"4000::", "fbff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "reserved", true, false},
    {"fc00::", "fdff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "private", false, false},
    {"fd00:ec2::254", "fd00:ec2::254", "metadata", false, false},
    {"fd20:ce::254", "fd20:ce::254", "metadata", false, false},
    {"fe80::", "febf:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "link_local", false, false},
    {"fec0::", "feff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "private", false, false},
    {"ff00::", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "multicast", false, false},
};

static struct address address_of(const char *text)
{
    union socket_address parsed;
    struct address address;

    CHECK(socket_address_parse(text, 1, &parsed) && socket_address_ip(&parsed.any, &address), slice_of(text));
    return address;
}

static bool is(const char *kind, struct address address, const struct address_rules *rules)
{
    struct checked_address checked;

    return strcmp(address_class_word(address_check(&address, rules, &checked)), kind) == 0;
}

static struct address neighbour(struct address address, int step)
{
    for (int i = 15; i >= 0; i--) {
        address.bytes[i] = (uint8_t)(address.bytes[i] + step);
        if (address.bytes[i] != (step > 0 ? 0 : 0xff))
            break;
    }
    return address;
}

TEST(both_edges_of_each_range_are_refused_and_no_more)
{
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        struct address first = address_of(ranges[i].first);
        struct address last = address_of(ranges[i].last);
        struct slice row = slice_of(ranges[i].first);

        CHECK(is(ranges[i].kind, first, &plain_rules), row);
        CHECK(is(ranges[i].kind, last, &plain_rules), row);
        CHECK(is("public", neighbour(first, -1), &plain_rules) == ranges[i].is_public_below, row);
        CHECK(is("public", neighbour(last, 1), &plain_rules) == ranges[i].is_public_above, row);
    }
}

TEST(wrapped_ipv4_is_judged_by_what_is_inside)
{
    random_seed(4);
    for (size_t i = 0; i < 20000; i++) {
        struct address inner = address_of(i < COUNT_OF(ranges) ? ranges[i].last : "0.0.0.0");
        struct address nat64 = address_of("64:ff9b::");
        struct address six_to_four = address_of("2002:0:0:1::1");
        struct checked_address checked;

        if (!address_is_ipv4(&inner))
            continue;
        for (size_t at = 12; at < 16 && i >= COUNT_OF(ranges); at++)
            inner.bytes[at] = (uint8_t)random_below(256);
        memcpy(&nat64.bytes[12], &inner.bytes[12], 4);
        memcpy(&six_to_four.bytes[2], &inner.bytes[12], 4);

        const char *kind = address_class_word(address_check(&inner, &plain_rules, &checked));
        struct address_text text = address_format(&inner);
        CHECK(is(kind, nat64, &plain_rules) && is(kind, six_to_four, &plain_rules), slice_of(text.text));
    }
    assert_true(is("private", address_of("::ffff:10.0.0.1"), &plain_rules));
    assert_true(is("reserved", address_of("::ffff:0:11.0.0.1"), &plain_rules));
}

TEST(checked_address_is_the_answer_itself)
{
    struct address wrapped = address_of("64:ff9b::11.0.0.1");
    struct checked_address checked;

    assert_int_equal(address_check(&wrapped, &plain_rules, &checked), ADDRESS_PUBLIC);
    assert_memory_equal(&checked.address, &wrapped, sizeof wrapped);
}

TEST(own_addresses_are_refused_in_every_wrapping)
{
    static const char *const rows[] = {"11.0.0.1",      "::ffff:11.0.0.1", "64:ff9b::11.0.0.1",
                                       "2002:b00:1::1", "2a0f:11::1",      "198.18.0.1"};
    struct address own[] = {address_of("11.0.0.1"), address_of("2a0f:11::1"), address_of("198.18.0.1")};
    struct address_rules rules = {.synthetic_dns = true, .own = {own, COUNT_OF(own)}};

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        CHECK(is("this_machine", address_of(rows[i]), &rules), slice_of(rows[i]));
    assert_true(is("public", address_of("11.0.0.2"), &rules));
}

TEST(synthetic_dns_opens_one_range_only)
{
    struct address_rules rules = {.synthetic_dns = true};

    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        const char *kind = strcmp(ranges[i].kind, "synthetic") == 0 ? "public" : ranges[i].kind;
        CHECK(is(kind, address_of(ranges[i].last), &rules), slice_of(ranges[i].last));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_edges_of_each_range_are_refused_and_no_more),
        cmocka_unit_test(wrapped_ipv4_is_judged_by_what_is_inside),
        cmocka_unit_test(checked_address_is_the_answer_itself),
        cmocka_unit_test(own_addresses_are_refused_in_every_wrapping),
        cmocka_unit_test(synthetic_dns_opens_one_range_only),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
