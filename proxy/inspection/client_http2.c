#include "proxy/inspection/client_http2.h"

#include "http/fields.h"
#include "http/request.h"
#include "proxy/inspection/http2.h"
#include "proxy/inspection/screening.h"

#define NO_CONTENT 204
#define UNWANTED_UPLOAD_MAX MIB

static void send_head(struct exchange *exchange, const struct response_head *head)
{
    struct wire *wire = exchange->client.wire;
    int32_t stream_id = exchange->client.stream_id;
    char digits[2][24];
    struct writer status = WRITER_OVER(digits[0]);
    struct writer length = WRITER_OVER(digits[1]);
    struct http2_fields fields;
    int result;

    fields.count = 0;
    writer_number(&status, head->status);
    writer_number(&length, head->length);
    http2_add_field(&fields, ":status", writer_result(&status));
    http2_add_fields(&fields, head->fields);
    if (head->declares_length && head->status >= 200 && head->status != NO_CONTENT)
        http2_add_field(&fields, "content-length", writer_result(&length));

    if (head->status < 200)
        result = nghttp2_submit_headers(wire->http2, NGHTTP2_FLAG_NONE, stream_id, NULL, fields.items,
                                        fields.count, NULL);
    else
        result = nghttp2_submit_response(wire->http2, stream_id, fields.items, fields.count,
                                         head->has_body ? &http2_body_provider : NULL);
    if (result == 0 && head->ends_connection)
        result = nghttp2_submit_goaway(wire->http2, NGHTTP2_FLAG_NONE,
                                       nghttp2_session_get_last_proc_stream_id(wire->http2), NGHTTP2_NO_ERROR,
                                       NULL, 0);
    if (result != 0)
        wire_fail(wire, REASON_OVERLOADED, NULL);
}

static const struct exchange_owner owner = {"2", send_head};

static struct refusal check_request_line(struct slice method, struct slice path)
{
    if (method.length == 0 || !http_request_is_valid_method(method))
        return refusal_of(REASON_BAD_REQUEST, "the method is not valid");
    if (slice_equals(method, "CONNECT"))
        return refusal_of(REASON_BAD_REQUEST, "a tunnel cannot carry another CONNECT");
    if (!http_request_is_valid_path(path) || slice_has(path, '#') ||
        !(slice_starts_with(path, "/") || (slice_equals(path, "*") && slice_equals(method, "OPTIONS"))))
        return refusal_of(
            REASON_BAD_REQUEST,
            "the path does not start with a slash, or has a character that must be percent-encoded");
    return NO_REFUSAL;
}

/* It must name the host at least once, and no other. */
static struct refusal check_hosts(const struct client *client, struct slice *claimed)
{
    const struct stream *stream = client->stream;
    struct refusal refusal = refusal_of(REASON_BAD_REQUEST, "a request needs an :authority");

    for (struct slice rest = pool_bytes(&client->wire.inbox); rest.length > 0;) {
        struct http_field field = http_fields_next(&rest);

        if (!slice_equals(field.name, ":authority") && !slice_equals_nocase(field.name, "host"))
            continue;
        refusal = http_request_check_authority(field.value, stream_host(stream), stream->target.port,
                                               client_usual_port(client), claimed);
        if (refusal.reason)
            break;
    }
    return refusal;
}

static void begin_request(struct client *client, const nghttp2_frame *frame)
{
    static char field_bytes[HTTP_HEAD_MAX];
    struct writer fields = WRITER_OVER(field_bytes);
    struct wire *wire = &client->wire;
    struct request_head head = {http2_field(wire, ":method"), http2_field(wire, ":path")};
    struct refusal refusal = check_request_line(head.method, head.target);
    struct slice claimed = slice_of("");

    if (refusal.reason)
        head.method = head.target = slice_of("");
    if (wire->head_fault.reason)
        refusal = wire->head_fault;
    if (!refusal.reason)
        refusal = check_hosts(client, &claimed);

    head.declares_length = http2_take_fields(wire, &fields, &head.body.length);
    head.body.framing =
        head.declares_length || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) ? HTTP_BY_LENGTH : HTTP_CHUNKED;
    head.fields = writer_result(&fields);
    head.accepts_trailers = http2_field(wire, "te").length > 0;

    struct exchange *exchange = client_begin_exchange(client, head, &owner, frame->hd.stream_id);
    if (!exchange)
        return;
    nghttp2_session_set_stream_user_data(wire->http2, frame->hd.stream_id, exchange);
    if (refusal.reason)
        client_refuse(exchange, refusal, claimed);
    else
        screening_begin(exchange);
}

/*
 * RFC 9113, section 8.1: after a whole response, a reset tells the client to stop its upload. But curl drops
 * a response that it reads together with that reset, so the client first gets time to stop by itself.
 */
static void limit_unwanted_upload(nghttp2_session *session, struct exchange *exchange, size_t count)
{
    bool was_within = exchange->discarded <= UNWANTED_UPLOAD_MAX;

    if (!exchange->up.is_unwanted ||
        nghttp2_session_get_stream_local_close(session, exchange->client.stream_id) != 1)
        return;
    exchange->discarded += count;
    if (was_within && exchange->discarded > UNWANTED_UPLOAD_MAX)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, exchange->client.stream_id, NGHTTP2_NO_ERROR);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct exchange *exchange = http2_exchange(user, frame->hd.stream_id);
    bool carries_message = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;

    client_of(user)->has_spoken = true;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        begin_request(client_of(user), frame);
    else if (exchange && carries_message && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
             exchange->up.state == BODY_OPEN)
        http2_end_body(user, frame, exchange);
    else if (exchange && frame->hd.type == NGHTTP2_DATA)
        limit_unwanted_upload(session, exchange, frame->hd.length);
    return 0;
}

/* nghttp2 resets such a stream itself. It only needs its record. */
static int on_bad_frame(nghttp2_session *session, const nghttp2_frame *frame, int error, void *user)
{
    struct refusal refusal = refusal_of(REASON_BAD_REQUEST, "the request is not valid HTTP/2");
    struct request_head nothing = {slice_of(""), slice_of(""), slice_of("")};
    struct exchange *exchange = http2_exchange(user, frame->hd.stream_id);

    (void)session;
    if (exchange)
        exchange_cut(exchange, refusal);
    else if (frame->hd.type == NGHTTP2_HEADERS &&
             (error == NGHTTP2_ERR_HTTP_HEADER || error == NGHTTP2_ERR_HTTP_MESSAGING) &&
             (exchange = client_begin_exchange(client_of(user), nothing, &owner, 0)))
        exchange_finish(exchange, refusal);
    return 0;
}

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    (void)session;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        client_of(user)->http2.has_erred = true;
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t stream_id, uint32_t error, void *user)
{
    struct client *client = client_of(user);
    struct exchange *exchange = http2_exchange(user, stream_id);

    (void)error;
    if (exchange && exchange->outcome.status)
        client->http2.answered++;
    else if (++client->http2.reset > CLIENT_HTTP2_RESETS_MAX + client->http2.answered)
        nghttp2_session_terminate_session(session, NGHTTP2_ENHANCE_YOUR_CALM);
    if (exchange)
        exchange_leave_client(exchange);
    return 0;
}

void client_http2_start(struct client *client)
{
    static const struct http2_side side = {true, on_frame, on_frame_sent, on_bad_frame, on_stream_closed};

    http2_start(&client->wire, &side);
}

void client_http2_advance(struct client *client)
{
    http2_read(&client->wire);
    http2_write(&client->wire);
    if (client->http2.has_erred)
        wire_fail(&client->wire, REASON_BAD_REQUEST, "the client's HTTP/2 is malformed, or a flood");
    client->is_gone = client->wire.has_read_all;
    client->is_closing = http2_is_over(&client->wire);
}
