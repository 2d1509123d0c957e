#include "proxy/inspection/origin_http1.h"

#include "http/fields.h"
#include "http/response.h"
#include "proxy/inspection/secret_swap.h"

/* RFC 9113, section 8.2.3: an HTTP/2 client may send each cookie as a field of its own. */
static void write_fields(struct slice fields, struct writer *text)
{
    size_t cookies = 0;

    for (struct slice rest = fields; rest.length > 0;) {
        struct http_field field = http_fields_next(&rest);

        if (slice_equals(field.name, "cookie"))
            cookies++;
        else
            http_field_write(field, text);
    }
    for (size_t written = 0; written < cookies;) {
        struct http_field field = http_fields_next(&fields);

        if (!slice_equals(field.name, "cookie"))
            continue;
        writer_text(text, written++ == 0 ? "cookie: " : "; ");
        writer_slice(text, field.value);
        writer_text(text, written == cookies ? "\r\n" : "");
    }
}

static void write_head(const struct origin *origin, const struct request_head *head, struct slice fields,
                       struct writer *text)
{
    writer_slice(text, head->method);
    writer_char(text, ' ');
    writer_slice(text, head->target);
    writer_text(text, " HTTP/1.1\r\nHost: ");
    origin_write_authority(origin, text);
    writer_text(text, "\r\n");
    write_fields(fields, text);
    if (head->declares_length || head->body.framing == HTTP_CHUNKED || slice_equals(head->method, "POST") ||
        slice_equals(head->method, "PUT"))
        http_head_write_framing(head->body, text);
    if (head->wants_websocket || !origin->destination->has_tls)
        http_head_write_end(head->wants_websocket, text);
    else
        writer_text(text, head->accepts_trailers ? "TE: trailers\r\nConnection: TE\r\n\r\n" : "\r\n");
}

static void send_head(struct origin *origin, struct exchange *exchange)
{
    static char bytes[2][SWAPPED_FIELDS_MAX];
    struct writer fields = WRITER_OVER(bytes[0]);
    struct writer text = WRITER_OVER(bytes[1]);
    bool is_swapped = secret_swap_write_fields(exchange, &fields);

    if (is_swapped)
        write_head(origin, &exchange->request, writer_result(&fields), &text);
    if (text.failed) {
        exchange_fail(exchange, refusal_of(REASON_HEAD_TOO_LARGE, NULL), NULL);
    } else if (is_swapped) {
        origin_note_sent(origin, exchange, 0);
        origin->http1.framing = exchange->request.body.framing;
        origin->http1.has_sent_all = false;
        origin->is_retired |= !origin->destination->has_tls;
        wire_queue(&origin->wire, writer_result(&text));
        origin->wire.outbox.holds_secret = exchange->outcome.secret[0];
    }
    explicit_bzero(fields.data, fields.length);
    explicit_bzero(text.data, text.length);
}

static void pass_on_head(struct origin *origin, struct exchange *exchange,
                         const struct http_response *response, bool is_1_0)
{
    static char bytes[HTTP_HEAD_MAX];
    struct writer fields = WRITER_OVER(bytes);
    bool is_websocket = response->kind == HTTP_WEBSOCKET;
    bool declares_length = response->head.has_length && response->kind == HTTP_FINAL;

    http_fields_add_head(&fields, &response->head);

    struct response_head head = {response->status,
                                 response->phrase,
                                 writer_result(&fields),
                                 .has_body =
                                     response->body.framing != HTTP_BY_LENGTH || response->body.length > 0,
                                 .declares_length = declares_length,
                                 .length = declares_length ? response->head.length : 0};
    origin->is_retired |=
        is_1_0 || response->body.framing == HTTP_UNTIL_CLOSE || http_head_says_close(&response->head);
    if (!exchange_respond(exchange, head))
        return;
    http1_begin_body(&origin->wire, &origin->http1.reader, response->body);
    origin->http1.reader.is_in_body = response->kind != HTTP_INTERIM;
    if (response->kind == HTTP_INTERIM)
        wire_wake(&origin->wire);
    if (is_websocket) {
        origin->http1.framing = HTTP_UNTIL_CLOSE;
        origin->http1.has_sent_all = false;
    }
}

static void receive_head(struct origin *origin, struct exchange *exchange)
{
    struct http_expectation expectation = {.is_head = slice_equals(exchange->request.method, "HEAD"),
                                           .wants_websocket = exchange->request.wants_websocket};
    struct http_response response;
    struct slice bytes;
    struct refusal refusal = http1_read_head(&origin->wire, &origin->http1.reader, &bytes);

    if (!refusal.reason && bytes.length > 0)
        refusal = http_response_parse(bytes, expectation, &response);
    if (refusal.reason == REASON_OVERLOADED)
        wire_fail(&origin->wire, REASON_OVERLOADED, NULL);
    else if (refusal.reason)
        wire_fail(&origin->wire, REASON_BAD_RESPONSE, reason_cause(refusal));
    else if (bytes.length > 0)
        pass_on_head(origin, exchange, &response, slice_starts_with(bytes, "HTTP/1.0"));
    else if (origin->wire.has_read_all)
        wire_fail(&origin->wire, REASON_BAD_RESPONSE, "the host closed the connection without an answer");
}

static void receive_body(struct origin *origin, struct exchange *exchange)
{
    enum http1_progress progress =
        http1_read_body(&origin->wire, &origin->http1.reader, exchange, &exchange->down);

    if (progress == HTTP1_MALFORMED)
        wire_fail(&origin->wire, REASON_BAD_RESPONSE, "the chunked body is malformed");
    else if (progress == HTTP1_CUT_SHORT)
        wire_fail(&origin->wire, REASON_BAD_RESPONSE, "the response was cut short");
}

static void send_body(struct origin *origin, struct exchange *exchange)
{
    if (!origin->http1.has_sent_all && !exchange->up.is_unwanted)
        origin->http1.has_sent_all =
            http1_write_body(&origin->wire, origin->http1.framing, exchange, &exchange->up);
    if (wire_flush(&origin->wire) && origin->http1.has_sent_all &&
        origin->http1.framing == HTTP_UNTIL_CLOSE) {
        transport_shutdown(origin->wire.transport, TRANSPORT_FIN);
        origin->http1.framing = HTTP_BY_LENGTH;
    }
}

static void advance_exchange(struct origin *origin, struct exchange *exchange)
{
    struct wire *wire = &origin->wire;

    send_body(origin, exchange);
    if (!exchange->outcome.status)
        receive_head(origin, exchange);
    if (!wire->fault.reason && origin->http1.reader.is_in_body)
        receive_body(origin, exchange);
    if (wire->fault.reason || exchange->down.state != BODY_WHOLE)
        return;

    bool has_sent_all = origin->http1.has_sent_all && wire_flush(wire);
    if (has_sent_all || exchange->up.is_unwanted || wire->transport->peer_has_closed) {
        origin->is_retired |= !has_sent_all || wire->inbox.data;
        origin_release(origin, exchange);
    }
}

/* Whatever an idle host sends is no answer to the next request. */
void origin_http1_advance(struct origin *origin)
{
    struct wire *wire = &origin->wire;

    if (list_is_empty(&origin->sent)) {
        origin->is_retired |= wire_read(wire, 1).length > 0 || wire->has_read_all;
        if (!origin->is_retired && origin_first(&origin->unsent))
            send_head(origin, origin_first(&origin->unsent));
    }
    if (!list_is_empty(&origin->sent))
        advance_exchange(origin, origin_first(&origin->sent));
}
