/* A request's head and its body's framing. */
#include "fuzz/heads.h"
#include "fuzz/oracle.h"
#include "fuzz/target.h"
#include "http/scan.h"

#define HOST "allowed.test"

static struct slice rewritten(const struct http_request *request, struct writer *writer)
{
    http_request_write(request, HOST, PORT_HTTP, writer);
    return writer->failed ? slice_of("") : writer_result(writer);
}

static void check_fixed_point(struct slice ours)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    static struct http_request request;
    struct writer writer = WRITER_OVER(text);
    struct refusal refusal = http_request_parse(ours, &request);

    HOLDS(refusal.reason == REASON_NONE || refusal.reason == REASON_HEAD_TOO_LARGE);
    HOLDS(refusal.reason || http_head_find(&request.head, "proxy-authorization", &(struct slice){0}) == 0);
    HOLDS(refusal.reason || target_is_same(rewritten(&request, &writer), ours));
}

static void check_sent_to_origin(const struct http_request *request, struct slice stream)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer writer = WRITER_OVER(text);
    struct slice ours = rewritten(request, &writer);
    struct writer data = {0};

    if (ours.length == 0)
        return;
    check_fixed_point(ours);
    struct oracle oracle = oracle_requests(ours);
    HOLDS(!oracle.has_failed && oracle.begun == 1 && oracle.heads == 1);
    HOLDS(oracle.host_count == 1 && slice_equals(writer_result(&oracle.host), HOST));
    HOLDS((oracle.completed == 1) == (request->body.framing == HTTP_BY_LENGTH && request->body.length == 0));
    HOLDS(oracle.is_upgrade == request->expectation.wants_websocket);
    oracle_free(&oracle);
    if (request->body.framing == HTTP_CHUNKED)
        heads_take_chunks(stream, &data);
    free(data.data);
}

void target_run(struct slice input)
{
    static struct http_request request;
    struct slice head = heads_take(&input);
    struct slice claimed;

    if (head.length == 0)
        return;
    struct refusal refusal = http_request_parse(head, &request);
    HOLDS(request.method.length <= HTTP_METHOD_MAX && (!refusal.reason || reason_cause(refusal)[0]));
    if (!refusal.reason && !http_request_check_host(&request, HOST, PORT_HTTP, PORT_HTTP, &claimed).reason)
        check_sent_to_origin(&request, input);
}
