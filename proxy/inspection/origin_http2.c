#include "proxy/inspection/origin_http2.h"

#include "http/fields.h"
#include "http/response.h"
#include "proxy/inspection/http2.h"
#include "proxy/inspection/secret_swap.h"

/* RFC 7541, section 7.1: a secret must stay out of the table, which the sandbox's own fields could probe. */
static void keep_secrets_unindexed(const struct exchange *exchange, nghttp2_nv *sent)
{
    for (struct slice rest = exchange->request.fields; rest.length > 0; sent++) {
        struct slice value = http_fields_next(&rest).value;

        if (!slice_equals((struct slice){(const char *)sent->value, sent->valuelen}, value.data))
            sent->flags |= NGHTTP2_NV_FLAG_NO_INDEX;
    }
}

static int32_t submit(struct origin *origin, struct exchange *exchange, struct slice swapped)
{
    const struct request_head *head = &exchange->request;
    char authority_text[sizeof(struct host_text) + 8];
    char length_text[24];
    struct writer authority = WRITER_OVER(authority_text);
    struct writer length = WRITER_OVER(length_text);
    struct http2_fields fields;
    bool has_body = !body_is_through(&exchange->up) || exchange->up.trailers.data;

    origin_write_authority(origin, &authority);
    writer_number(&length, head->body.length);
    fields.count = 0;
    http2_add_field(&fields, ":method", head->method);
    http2_add_field(&fields, ":scheme", slice_of("https"));
    http2_add_field(&fields, ":authority", writer_result(&authority));
    http2_add_field(&fields, ":path", head->target);

    nghttp2_nv *own = fields.items + fields.count;
    http2_add_fields(&fields, swapped);
    keep_secrets_unindexed(exchange, own);
    if (head->declares_length)
        http2_add_field(&fields, "content-length", writer_result(&length));
    if (head->accepts_trailers)
        http2_add_field(&fields, "te", slice_of("trailers"));
    return nghttp2_submit_request(origin->wire.http2, NULL, fields.items, fields.count,
                                  has_body ? &http2_body_provider : NULL, exchange);
}

static void send_head(struct origin *origin, struct exchange *exchange)
{
    static char bytes[SWAPPED_FIELDS_MAX];
    struct writer fields = WRITER_OVER(bytes);

    if (secret_swap_write_fields(exchange, &fields)) {
        int32_t stream_id = submit(origin, exchange, writer_result(&fields));

        origin->wire.outbox.holds_secret |= exchange->outcome.secret[0] != '\0';
        origin->is_retired |= stream_id < 0;
        if (stream_id > 0)
            origin_note_sent(origin, exchange, stream_id);
        else
            origin_turn_away(origin, exchange, refusal_of(REASON_OVERLOADED, NULL));
    }
    explicit_bzero(fields.data, fields.length);
}

/* False if that has failed the exchange. */
static bool pass_on_head(struct wire *wire, const nghttp2_frame *frame, struct exchange *exchange)
{
    static char bytes[HTTP_HEAD_MAX];
    struct writer fields = WRITER_OVER(bytes);
    struct response_head head = {.phrase = slice_of("")};
    uint64_t status = 0;

    if (wire->head_fault.reason || !slice_to_number(http2_field(wire, ":status"), 999, &status) ||
        status < 100 || status == 101) {
        exchange_fail(exchange,
                      refusal_of(REASON_BAD_RESPONSE, wire->head_fault.reason ? reason_cause(wire->head_fault)
                                                                              : "the status is malformed"),
                      NULL);
        return false;
    }
    head.status = (unsigned)status;
    head.phrase = slice_of(http_response_usual_phrase(head.status));
    head.declares_length = http2_take_fields(wire, &fields, &head.length);
    head.fields = writer_result(&fields);
    head.has_body = !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && status != 204 && status != 304 &&
                    !slice_equals(exchange->request.method, "HEAD");
    return exchange_respond(exchange, head);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct exchange *exchange = http2_exchange(user, frame->hd.stream_id);
    bool is_head = exchange && frame->hd.type == NGHTTP2_HEADERS && !exchange->outcome.status;

    (void)session;
    origin_of(user)->is_retired |= frame->hd.type == NGHTTP2_GOAWAY;
    if (!exchange || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) ||
        (is_head && !pass_on_head(user, frame, exchange)) || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        return 0;
    if (is_head)
        exchange_end_body(exchange, &exchange->down, slice_of(""));
    else
        http2_end_body(user, frame, exchange);
    if (exchange->withdraw && exchange->up.is_unwanted) {
        exchange->withdraw(exchange);
        exchange_leave_origin(exchange);
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t stream_id, uint32_t error, void *user)
{
    struct origin *origin = origin_of(user);
    struct exchange *exchange = http2_exchange(user, stream_id);
    bool needs_http1 = error == NGHTTP2_HTTP_1_1_REQUIRED;

    (void)session;
    if (!exchange)
        return 0;
    exchange->origin.stream_id = 0;
    origin->destination->lacks_http2 |= needs_http1;
    origin->is_retired |= needs_http1;
    if (exchange->down.state == BODY_WHOLE)
        origin_release(origin, exchange);
    else if (error == NGHTTP2_REFUSED_STREAM || needs_http1)
        origin_turn_away(origin, exchange,
                         refusal_of(REASON_BAD_RESPONSE, "the host turned the request away unread"));
    else
        exchange_fail(exchange,
                      refusal_of(REASON_BAD_RESPONSE,
                                 "the host reset the request's stream, or its response is malformed"),
                      NULL);
    return 0;
}

void origin_http2_start(struct origin *origin)
{
    static const struct http2_side side = {.on_frame = on_frame, .on_stream_closed = on_stream_closed};

    http2_start(&origin->wire, &side);
}

void origin_http2_advance(struct origin *origin)
{
    struct wire *wire = &origin->wire;

    http2_read(wire);
    origin->is_retired |= wire->has_read_all;
    while (!origin->is_retired && !wire->fault.reason && origin_first(&origin->unsent))
        send_head(origin, origin_first(&origin->unsent));
    http2_write(wire);

    if (wire->has_read_all || http2_is_over(wire))
        wire_fail(wire, REASON_BAD_RESPONSE, "the host closed the connection before its response was whole");
}

size_t origin_http2_capacity(const struct origin *origin)
{
    uint32_t theirs =
        nghttp2_session_get_remote_settings(origin->wire.http2, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);

    return theirs < HTTP2_STREAMS_MAX ? theirs : HTTP2_STREAMS_MAX;
}
