#include "http/chunked.h"
#include "http/scan.h"
#include "tests/unit/support.h"

struct decoded {
    enum http_chunked_status status;
    char data[256];
};

static struct decoded decode(struct slice input, size_t step)
{
    struct decoded result = {HTTP_CHUNKED_MORE};
    struct writer data = {.data = result.data, .capacity = sizeof result.data - 1};
    struct http_chunked chunked = {0};

    for (; input.length > 0 && result.status == HTTP_CHUNKED_MORE; input = slice_after(input, step))
        result.status = http_chunked_decode(&chunked, slice_first(input, step), &data);
    return result;
}

TEST(only_strict_framing_gives_data)
{
    static const struct {
        const char *input;
        enum http_chunked_status status;
        const char *data;
    } rows[] = {
        {"0\r\n\r\n", HTTP_CHUNKED_DONE, ""},
        {"00A;a=b\r\n01234\r\n789\r\n1\r\n\n\r\n0\r\nTrailer: x\r\n\r\nGET /", HTTP_CHUNKED_DONE,
         "01234\r\n789\n"},
        {"2;a=b;c=d\r\nab\r\n0;e;f\r\n\r\n", HTTP_CHUNKED_DONE, "ab"},
        {"2 ;\ta = b ; c\t;d=\"; \\\"\xe9\" ;e=\"\"\r\nab\r\n0\r\n\r\n", HTTP_CHUNKED_DONE, "ab"},
        {"2  \r\nab\r\n000\r\n\r\n", HTTP_CHUNKED_DONE, "ab"},
        {"0\r\nContent-Length: x\r\nTransfer-Encoding: gzip\r\nEmpty:\r\n\r\n", HTTP_CHUNKED_DONE, ""},
        {"7fffffffffffffff\r\nab", HTTP_CHUNKED_MORE, "ab"},
        {"8000000000000000\r\n", HTTP_CHUNKED_MALFORMED},
        {"1 1\r\n", HTTP_CHUNKED_MALFORMED},
        {"\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;a=\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;a b\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;a=b\"\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;a=\"\r\n\"\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;a=\"\\\n\"\r\n", HTTP_CHUNKED_MALFORMED},
        {"0\r\nGET / HTTP/1.1\r\n\r\n", HTTP_CHUNKED_MALFORMED},
        {"0\r\nA: 1\n\r\n", HTTP_CHUNKED_MALFORMED},
        {"5\r\nab", HTTP_CHUNKED_MORE, "ab"},
        {"1\r\na\r\n0\r\n", HTTP_CHUNKED_MORE, "a"},
        {"1\na\r\n", HTTP_CHUNKED_MALFORMED},
        {"1\rXa\r\n", HTTP_CHUNKED_MALFORMED},
        {"1;a\nb\r\na\r\n", HTTP_CHUNKED_MALFORMED},
        {"1\r\naXY0\r\n\r\n", HTTP_CHUNKED_MALFORMED},
        {"1\r\na\n0\r\n\r\n", HTTP_CHUNKED_MALFORMED},
        {"0x1\r\na\r\n", HTTP_CHUNKED_MALFORMED},
        {" 1\r\na\r\n", HTTP_CHUNKED_MALFORMED},
        {"10000000000000001\r\na\r\n", HTTP_CHUNKED_MALFORMED},
        {"0\r\n\n", HTTP_CHUNKED_MALFORMED},
        {"0\r\nA: 1\r\n folded\r\n\r\n", HTTP_CHUNKED_MALFORMED},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice input = slice_of(rows[i].input);
        for (size_t step = 1; step <= input.length; step++) {
            struct decoded result = decode(input, step);
            CHECK(result.status == rows[i].status, input);
            CHECK(!rows[i].data || strcmp(result.data, rows[i].data) == 0, input);
        }
    }
}

TEST(extension_cannot_go_on_for_ever)
{
    static char text[HTTP_HEAD_MAX + 1] = "1;";

    memset(text + 2, 'a', sizeof text - 2);
    assert_int_equal(decode((struct slice){text, sizeof text - 1}, 1000).status, HTTP_CHUNKED_MORE);
    assert_int_equal(decode((struct slice){text, sizeof text}, 1000).status, HTTP_CHUNKED_MALFORMED);
}

TEST(result_does_not_depend_on_the_split)
{
    struct slice sample = slice_of("5;a=b\r\nhello\r\n10\r\n0123456789abcdef\r\n0\r\nA: 1\r\n\r\nmore");

    random_seed(7);
    for (int i = 0; i < 30000; i++) {
        struct slice input = random_mutation(sample);
        struct decoded whole = decode(input, input.length);
        struct decoded split = decode(input, 1 + random_below(9));

        CHECK(whole.status == split.status, input);
        CHECK(whole.status == HTTP_CHUNKED_MALFORMED || !memcmp(whole.data, split.data, sizeof whole.data),
              input);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_strict_framing_gives_data),
        cmocka_unit_test(extension_cannot_go_on_for_ever),
        cmocka_unit_test(result_does_not_depend_on_the_split),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
