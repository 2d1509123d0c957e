#include "proxy/inspection/http1.h"

#include "http/fields.h"

#define HEAD_READ_SIZE (16 * KIB)

struct refusal http1_read_head(struct wire *wire, struct http1_reader *reader, struct slice *head)
{
    struct refusal refusal = http_scan_head(&reader->scan, pool_bytes(&wire->inbox), head);

    if (refusal.reason || head->length > 0)
        return refusal;
    if (!pool_append(&wire->proxy->pool, &wire->inbox, wire_read(wire, HEAD_READ_SIZE)))
        return refusal_of(REASON_OVERLOADED, NULL);
    return http_scan_head(&reader->scan, pool_bytes(&wire->inbox), head);
}

void http1_begin_body(struct wire *wire, struct http1_reader *reader, struct http_body framing)
{
    pool_consume(&wire->proxy->pool, &wire->inbox, reader->scan.scanned);
    *reader = (struct http1_reader){.is_in_body = true, .left = framing};
}

/* The chunked grammar has checked each line. */
static enum http1_progress finish(struct wire *wire, struct http1_reader *reader, struct exchange *exchange,
                                  struct body *body)
{
    static char bytes[HTTP_HEAD_MAX];
    struct writer fields = WRITER_OVER(bytes);
    size_t count = 0;

    for (struct slice lines = pool_bytes(&reader->trailers); lines.length > strlen("\r\n"); count++) {
        struct slice value = slice_cut(&lines, '\n');
        struct slice name = slice_cut(&value, ':');

        http_fields_add(&fields, name, slice_trim(value));
    }
    http1_reader_free(wire, reader);
    if (count > HTTP_FIELDS_MAX || fields.failed)
        return HTTP1_MALFORMED;
    exchange_end_body(exchange, body, writer_result(&fields));
    return HTTP1_DONE;
}

static enum http1_progress take_chunks(struct http1_reader *reader, struct slice *input,
                                       struct exchange *exchange, struct body *body)
{
    while (input->length > 0) {
        struct http_chunked_part part = http_chunked_next(&reader->chunked, *input);

        *input = slice_after(*input, part.bytes.length);
        if (part.status == HTTP_CHUNKED_MALFORMED ||
            (part.is_trailer && !pool_append(body->pool, &reader->trailers, part.bytes)))
            return HTTP1_MALFORMED;
        if (part.is_data && !exchange_add(exchange, body, part.bytes))
            return HTTP1_REFUSED;
        if (part.status == HTTP_CHUNKED_DONE)
            return HTTP1_DONE;
    }
    return HTTP1_GOES_ON;
}

/* Leaves in `input` what follows the body. */
static enum http1_progress take(struct http1_reader *reader, struct slice *input, struct exchange *exchange,
                                struct body *body)
{
    bool has_length = reader->left.framing == HTTP_BY_LENGTH;
    struct slice data = has_length && reader->left.length < input->length
                            ? slice_first(*input, (size_t)reader->left.length)
                            : *input;

    if (reader->left.framing == HTTP_CHUNKED)
        return take_chunks(reader, input, exchange, body);
    *input = slice_after(*input, data.length);
    reader->left.length -= has_length ? data.length : 0;
    if (data.length > 0 && !exchange_add(exchange, body, data))
        return HTTP1_REFUSED;
    return has_length && reader->left.length == 0 ? HTTP1_DONE : HTTP1_GOES_ON;
}

enum http1_progress http1_read_body(struct wire *wire, struct http1_reader *reader, struct exchange *exchange,
                                    struct body *body)
{
    struct slice held = pool_bytes(&wire->inbox);
    struct slice input = held;
    enum http1_progress progress = take(reader, &input, exchange, body);

    pool_consume(body->pool, &wire->inbox, held.length - input.length);
    if (progress == HTTP1_GOES_ON && body_has_room(body)) {
        input = wire_read(wire, reader->left.framing == HTTP_BY_LENGTH ? reader->left.length : WIRE_BATCH);
        progress = take(reader, &input, exchange, body);
        if (!pool_append(body->pool, &wire->inbox, input))
            wire_fail(wire, REASON_OVERLOADED, NULL);
    }
    if (progress == HTTP1_GOES_ON && wire->has_read_all)
        progress = reader->left.framing == HTTP_UNTIL_CLOSE && !wire->transport->was_cut ? HTTP1_DONE
                                                                                         : HTTP1_CUT_SHORT;
    return progress == HTTP1_DONE ? finish(wire, reader, exchange, body) : progress;
}

static void write_last_chunk(struct wire *wire, struct slice trailers)
{
    static char bytes[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer end = WRITER_OVER(bytes);

    writer_text(&end, "0\r\n");
    http_fields_write(trailers, &end);
    writer_text(&end, "\r\n");
    INVARIANT(!end.failed);
    wire_queue(wire, writer_result(&end));
}

bool http1_write_body(struct wire *wire, enum http_framing framing, struct exchange *exchange,
                      struct body *body)
{
    struct slice ready = slice_first(body_ready(body), 2 * WIRE_BATCH);
    char size[32];

    if (ready.length > 0 && wire_has_room(wire)) {
        if (framing == HTTP_CHUNKED) {
            wire_queue(wire,
                       (struct slice){size, (size_t)snprintf(size, sizeof size, "%zx\r\n", ready.length)});
            if (pool_reserve(body->pool, &wire->outbox, ready.length + strlen("\r\n0\r\n\r\n")))
                wire_queue(wire, ready);
            else
                wire_fail(wire, REASON_OVERLOADED, NULL);
            wire_queue(wire, slice_of("\r\n"));
        } else {
            wire_send(wire, ready);
        }
        exchange_consume(exchange, body, ready.length);
    }
    if (body_ready(body).length > 0 && wire_flush(wire))
        wire_wake(wire);
    if (!body_is_through(body))
        return false;
    if (framing == HTTP_CHUNKED)
        write_last_chunk(wire, pool_bytes(&body->trailers));
    return true;
}

void http1_reader_free(struct wire *wire, struct http1_reader *reader)
{
    pool_consume(&wire->proxy->pool, &reader->trailers, SIZE_MAX);
    *reader = (struct http1_reader){0};
}
