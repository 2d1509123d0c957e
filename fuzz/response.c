/* A response's head and its body's framing. The first byte's low bits say what the request was. */
#include "http/response.h"
#include "fuzz/heads.h"
#include "fuzz/oracle.h"
#include "fuzz/target.h"
#include "http/scan.h"

/* The client must see the body end where we do. */
static void check_sent_to_client(const struct http_response *response, struct http_expectation expectation)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer ours = WRITER_OVER(text);
    bool has_body = response->body.framing != HTTP_BY_LENGTH || response->body.length > 0;

    http_response_write(response, expectation, &ours);
    if (ours.failed || (response->kind == HTTP_INTERIM && expectation.is_1_0)) {
        HOLDS(ours.failed || ours.length == 0);
        return;
    }
    struct oracle oracle = oracle_responses(
        writer_result(&ours), expectation.is_head || response->status == 204 || response->status == 304);
    HOLDS(!oracle.has_failed && oracle.begun == 1 && oracle.heads == 1 && oracle.status == response->status);
    HOLDS(response->kind != HTTP_FINAL || (oracle.completed == 0) == has_body);
    HOLDS(!expectation.is_1_0 || !target_contains(writer_result(&ours), "\nTransfer-Encoding:"));
    oracle_free(&oracle);
}

void target_run(struct slice input)
{
    static struct http_response response;
    uint8_t bits = target_take_byte(&input);
    struct http_expectation expectation = {bits & 1, bits & 2, (bits & 7) == 4};
    struct slice head = heads_take(&input);
    struct writer data = {0};

    if (head.length == 0 || http_response_parse(head, expectation, &response).reason)
        return;
    HOLDS((response.kind == HTTP_WEBSOCKET) == (response.status == 101));
    HOLDS(response.kind != HTTP_WEBSOCKET || expectation.wants_websocket);
    check_sent_to_client(&response, expectation);
    if (response.body.framing == HTTP_CHUNKED)
        heads_take_chunks(input, &data);
    free(data.data);
}
