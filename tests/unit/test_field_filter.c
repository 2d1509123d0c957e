#include "http/field_filter.h"
#include "http/scan.h"
#include "tests/unit/support.h"

#define LINE "POST / HTTP/1.1\r\n"
#define KEY "x-KEY: secret\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define BLOTTED "x-KEY: ******\r\n"

/* What has gone on when the input has arrived in steps. */
static struct slice pass(struct slice input, size_t step)
{
    static char text[2 * HTTP_HEAD_MAX];
    struct writer output = WRITER_OVER(text);
    struct field_filter filter = {.name = "X-Key"};

    for (size_t arrived = 0, used = 0; arrived < input.length;) {
        arrived += step;
        used += field_filter_pass(&filter, slice_after(slice_first(input, arrived), used), &output);
    }
    return writer_result(&output);
}

TEST(field_is_taken_from_each_request_and_the_rest_stays)
{
    static const struct {
        const char *input;
        const char *output; /* NULL if it is the same */
    } rows[] = {
        {LINE KEY "\r\n\r\n" LINE "a:  b\r\n" KEY KEY "X-Keys: c\r\n\r\n" LINE "\r\n",
         LINE "\r\n\r\n" LINE "a:  b\r\nX-Keys: c\r\n\r\n" LINE "\r\n"},
        {LINE "Content-Length: 34\r\n\r\n" LINE KEY "\r\n" LINE KEY "\r\n",
         LINE "Content-Length: 34\r\n\r\n" LINE KEY "\r\n" LINE "\r\n"},
        {LINE CHUNKED "f;a=b\r\n" KEY "\r\n0\r\nA: 1\r\n" KEY "\r\n" LINE KEY "\r\n",
         LINE CHUNKED "f;a=b\r\n" KEY "\r\n0\r\nA: 1\r\n" BLOTTED "\r\n" LINE "\r\n"},
        {LINE "Expect: 100-continue\r\nContent-Length: 17\r\n\r\na\n" KEY},
        {LINE "Expect: 100-continue\r\nContent-Length: 99\r\n\r\n" LINE KEY,
         LINE "Expect: 100-continue\r\nContent-Length: 99\r\n\r\n" LINE BLOTTED},
        {LINE "Upgrade: websocket\r\n\r\n\x81\x85\r\nx-k"},
        {LINE "Upgrade: websocket\r\n\r\n" LINE KEY "\r\n", LINE "Upgrade: websocket\r\n\r\n" LINE "\r\n"},
        {LINE "Upgrade: h2c\r\nupgrade: a, TLS/1.2\r\n\r\n", LINE "\r\n"},
        {LINE "x-key: sec", "POST / HTTP/1.1\r"},
        {LINE "X-Key : secret\r\n\r\n", LINE "\r\n"},
        {LINE "X-Key:\r\n secret\r\nA: 1\r\n\r\n", LINE "X-Key:\r\n ******\r\nA: 1\r\n\r\n"},
        {"GET / HTTP/1.1\nx-key:secret\n\n", "GET / HTTP/1.1\nx-key:******\n\n"},
        {LINE CHUNKED LINE KEY, LINE CHUNKED LINE BLOTTED},
        {LINE "Content-Length: 99\r\n" KEY CHUNKED LINE KEY,
         LINE "Content-Length: 99\r\n" CHUNKED LINE BLOTTED},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice input = slice_of(rows[i].input);
        for (size_t step = 1; step <= input.length; step++)
            CHECK(slice_equals(pass(input, step), rows[i].output ? rows[i].output : rows[i].input), input);
    }
}

TEST(head_that_is_too_long_to_hold_is_blotted)
{
    static char text[HTTP_HEAD_MAX + 100] = LINE KEY;

    memset(text + strlen(LINE KEY), 'a', sizeof text - strlen(LINE KEY));
    struct slice output = pass((struct slice){text, sizeof text}, 1000);
    assert_true(output.length == sizeof text && slice_starts_with(output, LINE BLOTTED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(field_is_taken_from_each_request_and_the_rest_stays),
        cmocka_unit_test(head_that_is_too_long_to_hold_is_blotted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
