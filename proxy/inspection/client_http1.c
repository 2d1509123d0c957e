#include "proxy/inspection/client_http1.h"

#include "http/fields.h"
#include "http/request.h"
#include "proxy/inspection/screening.h"

#define SWITCHING_PROTOCOLS 101
#define NO_CONTENT 204
#define NOT_MODIFIED 304

static struct http_body framing_of(const struct client *client, const struct response_head *head)
{
    if (head->declares_length || !head->has_body)
        return (struct http_body){HTTP_BY_LENGTH, head->length};
    return (struct http_body){client->http1.is_1_0 || head->status == SWITCHING_PROTOCOLS ? HTTP_UNTIL_CLOSE
                                                                                          : HTTP_CHUNKED};
}

static void write_end_of_final_head(struct client *client, const struct exchange *exchange,
                                    const struct response_head *head, struct writer *text)
{
    bool is_websocket = head->status == SWITCHING_PROTOCOLS;
    bool says_nothing_of_a_body =
        head->status == NO_CONTENT ||
        (!head->declares_length &&
         (head->status == NOT_MODIFIED || slice_equals(exchange->request.method, "HEAD")));
    struct http_body framing = framing_of(client, head);

    client->http1.framing = framing.framing;
    client->http1.is_last |= head->ends_connection || framing.framing == HTTP_UNTIL_CLOSE ||
                             (head->status >= 300 && exchange->up.state == BODY_OPEN);
    if (is_websocket)
        http1_begin_body(&client->wire, &client->http1.reader, framing);
    if (!says_nothing_of_a_body)
        http_head_write_framing(framing, text);
    if (is_websocket || client->http1.is_last)
        http_head_write_end(is_websocket, text);
    else
        writer_text(text, "\r\n");
}

static void send_head(struct exchange *exchange, const struct response_head *head)
{
    static char bytes[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer text = WRITER_OVER(bytes);
    struct client *client = client_of(exchange->client.wire);
    bool is_final = exchange->outcome.status != 0;

    if (!is_final && client->http1.is_1_0)
        return;
    writer_text(&text, "HTTP/1.1 ");
    writer_number(&text, head->status);
    writer_char(&text, ' ');
    writer_slice(&text, head->phrase);
    writer_text(&text, "\r\n");
    http_fields_write(head->fields, &text);
    if (is_final)
        write_end_of_final_head(client, exchange, head, &text);
    else
        writer_text(&text, "\r\n");
    if (text.failed)
        wire_fail(&client->wire, REASON_BAD_RESPONSE, "the head is larger than 64 KiB");
    wire_queue(&client->wire, writer_result(&text));
}

static void receive_upload(struct client *client, struct exchange *exchange)
{
    enum http1_progress progress =
        http1_read_body(&client->wire, &client->http1.reader, exchange, &exchange->up);

    if (progress == HTTP1_GOES_ON || progress == HTTP1_DONE)
        return;
    http1_reader_free(&client->wire, &client->http1.reader);
    client->http1.is_last = true;
    client->is_gone = progress == HTTP1_CUT_SHORT;
    if (progress == HTTP1_MALFORMED)
        exchange_fail(exchange, refusal_of(REASON_BAD_REQUEST, "the chunked body is malformed"), NULL);
}

static struct request_head head_of(const struct http_request *request, struct writer *fields)
{
    struct slice codings = slice_of("");

    http_fields_add_head(fields, &request->head);
    http_head_find(&request->head, "te", &codings);
    return (struct request_head){
        request->method,
        request->path,
        writer_result(fields),
        request->body,
        .declares_length = request->head.has_length,
        .wants_websocket = request->expectation.wants_websocket,
        .accepts_trailers = memmem(codings.data, codings.length, "trailers", strlen("trailers")) != NULL};
}

static void begin_request(struct client *client, struct slice bytes, struct refusal refusal)
{
    static const struct exchange_owner owner = {"1.1", send_head};
    static char field_bytes[HTTP_HEAD_MAX];
    const struct stream *stream = client->stream;
    struct slice claimed = slice_of("");
    struct http_request request;

    request.method = request.path = slice_of("");
    if (!refusal.reason)
        refusal = http_request_parse(bytes, &request);
    if (!refusal.reason)
        refusal = http_request_check_host(&request, stream_host(stream), stream->target.port,
                                          client_usual_port(client), &claimed);

    struct request_head head = refusal.reason
                                   ? (struct request_head){request.method, request.path, slice_of("")}
                                   : head_of(&request, &WRITER_OVER(field_bytes));
    struct exchange *exchange = client->http1.exchange = client_begin_exchange(client, head, &owner, 0);
    client->http1.is_1_0 = !refusal.reason && request.expectation.is_1_0;
    client->http1.is_last = refusal.reason || client->http1.is_1_0 || !client->destination->has_tls ||
                            http_head_says_close(&request.head);
    client->http1.is_answered = false;
    if (!exchange)
        return;
    if (refusal.reason) {
        client_refuse(exchange, refusal, claimed);
        return;
    }

    /* With the body that has come already, a refusal need not end the connection. */
    http1_begin_body(&client->wire, &client->http1.reader, head.body);
    receive_upload(client, exchange);
    if (!client->is_gone)
        screening_begin(exchange);
}

static void await_request(struct client *client)
{
    struct slice head;
    struct refusal refusal = http1_read_head(&client->wire, &client->http1.reader, &head);

    client->has_spoken |= client->wire.inbox.data != NULL;
    if (refusal.reason || head.length > 0)
        begin_request(client, head, refusal);
    else
        client->is_closing = client->wire.has_read_all;
}

/* A plain client may close its side and still want the answer. But a card must not say that it waits. */
static void watch_for_leaving(struct client *client, const struct exchange *exchange)
{
    struct wire *wire = &client->wire;
    bool is_full = pool_bytes(&wire->inbox).length >= HTTP_HEAD_MAX;

    if (!is_full && !pool_append(&wire->proxy->pool, &wire->inbox, wire_read(wire, HTTP_HEAD_MAX)))
        wire_fail(wire, REASON_OVERLOADED, NULL);
    client->is_gone = wire->has_read_all && (client->destination->has_tls || exchange->wait) &&
                      exchange->down.state == BODY_OPEN;
}

/* Returns whether the exchange is over. */
static bool send_response(struct client *client, struct exchange *exchange)
{
    const struct body *down = &exchange->down;

    if (!exchange->outcome.status)
        return false;
    if (!client->http1.is_answered)
        client->http1.is_answered =
            http1_write_body(&client->wire, client->http1.framing, exchange, &exchange->down);
    if (down->state == BODY_BROKEN && body_ready(down).length == 0) {
        client->http1.is_last = true;
        client->must_reset = client->http1.framing == HTTP_UNTIL_CLOSE;
        return true;
    }
    return client->http1.is_answered && (!client->http1.reader.is_in_body || exchange->up.is_unwanted);
}

void client_http1_advance(struct client *client)
{
    struct exchange *exchange = client->http1.exchange;

    if (exchange && client->http1.reader.is_in_body)
        receive_upload(client, exchange);
    else if (exchange)
        watch_for_leaving(client, exchange);
    else if (!client->is_closing && wire_has_room(&client->wire))
        await_request(client);

    exchange = client->http1.exchange;
    if (exchange && !client->is_gone && send_response(client, exchange)) {
        client->is_closing = client->http1.is_last || client->http1.reader.is_in_body;
        client->http1.exchange = NULL;

        exchange_leave_client(exchange);
    }
    wire_flush(&client->wire);
}
