#include "http/response.h"
#include "http/scan.h"
#include "tests/unit/support.h"

#define GET "GET http://a.example/ HTTP/1.1\r\nHost: a.example\r\n"
#define OURS "GET / HTTP/1.1\r\nHost: a.example\r\n"
#define END "Connection: close\r\n\r\n"

static char output[2 * HTTP_HEAD_MAX];

/* The word of the refusal, "more" for an unfinished head, or the head that would go to a.example. */
static struct slice forward(struct slice bytes, size_t step)
{
    struct hostname host = name_of("a.example");
    struct writer writer = WRITER_OVER(output);
    struct http_scan scan = {0};
    struct http_request request;
    struct refusal refusal = NO_REFUSAL;
    struct slice head = {0};

    for (size_t size = 0; size < bytes.length && !refusal.reason && head.length == 0;) {
        size += step;
        refusal = http_scan_head(&scan, slice_first(bytes, size), &head);
    }
    if (!refusal.reason && head.length == 0)
        return slice_of("more");
    if (!refusal.reason)
        refusal = http_request_parse(head, &request);
    if (!refusal.reason)
        refusal = http_request_check_host(&request, host.text, PORT_HTTP, PORT_HTTP, &(struct slice){0});
    if (refusal.reason)
        return slice_of(reason_facts(refusal.reason)->word);
    http_request_write(&request, host.text, PORT_HTTP, &writer);
    return writer_result(&writer);
}

TEST(request_is_written_afresh_or_refused)
{
    static const struct {
        struct slice input;
        const char *result;
    } rows[] = {
        {BYTES("\r\n" GET "\r\nGET /second HTTP/1.1\r\n\r\n"), OURS END},
        {BYTES(GET "Empty:\r\nX:\t\xe9 b \r\n\r\n"), OURS "Empty: \r\nX: \xe9 b\r\n" END},
        {BYTES(GET "Connection: Host, Content-Length, x\r\nX: 1\r\nContent-Length: 007\r\n\r\n"),
         OURS "Content-Length: 7\r\n" END},
        {BYTES(GET "transfer-encoding:  CHUNKED \r\n\r\n"), OURS "Transfer-Encoding: chunked\r\n" END},
        {BYTES(GET "Connection: upgrade\r\nUpgrade: h2c\r\n\r\n"), OURS END},
        {BYTES(GET "Connection: upgrade\r\nUpgrade: WebSocket\r\n\r\n"),
         OURS "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"},
        {BYTES("OPTIONS * HTTP/1.0\r\n\r\n"), "OPTIONS * HTTP/1.0\r\nHost: a.example\r\n" END},
        {BYTES("QUERY /?q=é HTTP/1.0\r\n\r\n"), "QUERY /?q=%C3%A9 HTTP/1.0\r\nHost: a.example\r\n" END},
        {BYTES("GET /#x HTTP/1.1\r\nHost: a.example\r\n\r\n"), OURS END},
        {BYTES("GET http://a.example#x/y?z HTTP/1.1\r\nHost: a.example\r\n\r\n"), OURS END},
        {BYTES("GET http://u:p%40@a.example:/ HTTP/1.1\r\nHost: a.example:\r\n\r\n"), OURS END},
        {BYTES("GET / HTTP/1.2\r\nHost: a.example\r\n\r\n"), OURS END},
        {BYTES("patch.2 / HTTP/1.0\r\n\r\n"), "patch.2 / HTTP/1.0\r\nHost: a.example\r\n" END},
        {BYTES("UPDATEREDIRECTREF / HTTP/1.0\r\n\r\n"),
         "UPDATEREDIRECTREF / HTTP/1.0\r\nHost: a.example\r\n" END},
        {BYTES(GET "Content-Length:\t7\t\r\n\r\n"), OURS "Content-Length: 7\r\n" END},
        {BYTES(GET "Transfer-Encoding:\tchunked\t\r\n\r\n"), OURS "Transfer-Encoding: chunked\r\n" END},
        {BYTES(GET "Connection: ,x,,\r\nX: 1\r\n!#$%&'*+-.^_`|~: 1\r\n\r\n"),
         OURS "!#$%&'*+-.^_`|~: 1\r\n" END},
        {BYTES(GET), "more"},
        {BYTES("GET http://b.example/ HTTP/1.1\r\nHost: a.example\r\n\r\n"), "host_mismatch"},
        {BYTES("GET / HTTP/1.1\r\nHost:\r\n\r\n"), "host_mismatch"},
        {BYTES("GET / HTTP/1.1\r\nHost: a.example/x\r\n\r\n"), "host_mismatch"},
        {BYTES("GET /\r\n\r\n"), "bad_request"},
        {BYTES("GET / HTTP/2.0\r\n\r\n"), "bad_request"},
        {BYTES("GET / RTSP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET  / HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET /\t HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET /a b HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET /#\x01 HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET / HTTP/1.10\r\n\r\n"), "bad_request"},
        {BYTES("G(T / HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("head / HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("Connect / HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET http://b.example\\@a.example/ HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET http://u@b.example@a.example/ HTTP/1.0\r\n\r\n"), "bad_request"},
        {BYTES("GET http://b.example#@a.example/ HTTP/1.0\r\n\r\n"), "host_mismatch"},
        {BYTES("GET http://b.example@a.example/ HTTP/1.1\r\nHost: b.example\r\n\r\n"), "bad_request"},
        {BYTES("GET / HTTP/1.0\n\n"), "bad_request"},
        {BYTES("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), "bad_request"},
        {BYTES(GET "\n"), "bad_request"},
        {BYTES(GET "\rX"), "bad_request"},
        {BYTES(GET "X:\rY: 1\r\n\r\n"), "bad_request"},
        {BYTES(GET "X: 1\r\n\tfolded\r\n\r\n"), "bad_request"},
        {BYTES(GET ": nameless\r\n\r\n"), "bad_request"},
        {BYTES(GET "A B: 1\r\n\r\n"), "bad_request"},
        {BYTES(GET "X: a\0b\r\n\r\n"), "bad_request"},
        {BYTES(GET "Transfer-Encoding : chunked\r\n\r\n"), "bad_request"},
        {BYTES(GET "Transfer-Encoding: identity\r\n\r\n"), "bad_request"},
        {BYTES(GET "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"), "bad_request"},
        {BYTES(GET "Transfer-Encoding:\r\nContent-Length: 1\r\n\r\n"), "bad_request"},
        {BYTES(GET "Content-Length:\r\n\r\n"), "bad_request"},
        {BYTES(GET "Content-Length: 1, 1\r\n\r\n"), "bad_request"},
        {BYTES(GET "Content-Length: 9223372036854775808\r\n\r\n"), "bad_request"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        CHECK(slice_equals(forward(rows[i].input, HTTP_HEAD_MAX), rows[i].result), rows[i].input);
        CHECK(slice_equals(forward(rows[i].input, 1), rows[i].result), rows[i].input);
    }
}

static size_t occurrences(struct slice text, const char *part)
{
    size_t count = 0;

    for (size_t at = 0; at < text.length; at++)
        count += slice_equals_nocase(slice_first(slice_after(text, at), strlen(part)), part);
    return count;
}

TEST(what_goes_upstream_is_one_request_for_the_checked_host_however_it_was_split)
{
    static const char *const samples[] = {
        GET "Content-Length: 4\r\nXHost: b.example\r\nXTransfer-Encoding: chunked\r\n\r\nbody",
        "POST /x HTTP/1.1\r\nTransfer-Encoding: chunked\r\nHost: a.example\r\nConnection: a, b\r\nB: "
        "1\r\n\r\n",
    };
    size_t forwarded = 0;

    random_seed(6);
    for (size_t i = 0; i < 40000; i++) {
        struct slice input = random_mutation(slice_of(samples[i % 2]));
        struct slice whole = forward(input, HTTP_HEAD_MAX);
        char copy[512];
        struct slice sent = {memcpy(copy, whole.data, whole.length), whole.length};

        CHECK(is_same(forward(input, 1 + random_below(7)), sent), input);
        if (whole.data != output)
            continue;
        CHECK(occurrences(sent, "\nhost:") == 1 && contains(sent, "\r\nHost: a.example\r\n"), input);
        CHECK(occurrences(sent, "\ncontent-length:") + occurrences(sent, "\ntransfer-encoding:") <= 1, input);
        CHECK(occurrences(sent, "\r\n\r\n") == 1 && is_same(forward(sent, HTTP_HEAD_MAX), sent), input);
        forwarded++;
    }
    assert_true(forwarded > 1000);
}

TEST(response_is_framed_by_its_status_and_its_request)
{
    static const struct {
        const char *input;
        struct http_expectation expectation;
        struct http_body body;
        const char *result; /* NULL if it is refused */
    } rows[] = {
        {"HTTP/1.0 200\r\n\r\n", {0}, {HTTP_UNTIL_CLOSE}, "HTTP/1.1 200 \r\n" END},
        {"HTTP/1.1 404 Not  Here\r\nContent-Length: 5\r\nKeep-Alive: 1\r\n\r\n",
         {0},
         {HTTP_BY_LENGTH, 5},
         "HTTP/1.1 404 Not  Here\r\nContent-Length: 5\r\n" END},
        {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n",
         {.is_head = true},
         {0},
         "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n" END},
        {"HTTP/1.1 204 OK\r\nTransfer-Encoding: chunked\r\n\r\n", {0}, {0}, "HTTP/1.1 204 OK\r\n" END},
        {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
         {.is_1_0 = true},
         {HTTP_CHUNKED},
         "HTTP/1.1 200 OK\r\n" END},
        {"HTTP/1.1 100 Go\r\nContent-Length: 5\r\n\r\n", {0}, {0}, "HTTP/1.1 100 Go\r\n\r\n"},
        {"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n", {.wants_websocket = true}},
        {"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n"},
        {"HTTP/1.1 99 Low\r\n\r\n"},
        {"HTTP/1.1 099 Low\r\n\r\n"},
        {"HTTP/1.1 200 \x1b[2J\r\n\r\n"},
        {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct slice input = slice_of(rows[i].input);
        struct writer writer = WRITER_OVER(output);
        struct http_response response;

        enum reason reason = http_response_parse(input, rows[i].expectation, &response).reason;
        CHECK(reason == (rows[i].result ? REASON_NONE : REASON_BAD_RESPONSE), input);
        if (!rows[i].result)
            continue;
        http_response_write(&response, rows[i].expectation, &writer);
        CHECK(slice_equals(writer_result(&writer), rows[i].result), input);
        CHECK(response.body.framing == rows[i].body.framing && response.body.length == rows[i].body.length,
              input);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(request_is_written_afresh_or_refused),
        cmocka_unit_test(what_goes_upstream_is_one_request_for_the_checked_host_however_it_was_split),
        cmocka_unit_test(response_is_framed_by_its_status_and_its_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
