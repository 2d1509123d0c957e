#include "proxy/inspection/origin.h"

struct exchange *origin_first(const struct link *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct exchange, in_origin);
}

static void move(struct exchange *exchange, struct link *list)
{
    list_remove(&exchange->in_origin);
    list_append(list, &exchange->in_origin);
}

void origin_forget(struct origin *origin, struct exchange *exchange)
{
    list_remove(&exchange->in_origin);
    origin->exchange_count--;
    wire_wake(&origin->wire);
}

/* HTTP/1 can cancel a request only with its connection. */
static void cancel(struct exchange *exchange)
{
    struct wire *wire = exchange->origin.wire;
    struct origin *origin = origin_of(wire);
    int32_t stream_id = exchange->origin.stream_id;

    if (stream_id) {
        nghttp2_session_set_stream_user_data(wire->http2, stream_id, NULL);
        if (nghttp2_submit_rst_stream(wire->http2, NGHTTP2_FLAG_NONE, stream_id, NGHTTP2_CANCEL) != 0)
            wire_fail(wire, REASON_OVERLOADED, NULL);
    } else if (!wire->http2 && origin_first(&origin->sent) == exchange) {
        wire_fail(wire, REASON_CLIENT_CLOSED, NULL);
    }
    origin_forget(origin, exchange);
}

void origin_take(struct origin *origin, struct exchange *exchange)
{
    exchange->origin = (struct wire_slot){&origin->wire};
    exchange->withdraw = cancel;
    list_append(&origin->unsent, &exchange->in_origin);
    origin->exchange_count++;
    wire_wake(&origin->wire);
}

void origin_note_sent(struct origin *origin, struct exchange *exchange, int32_t stream_id)
{
    exchange->origin.stream_id = stream_id;
    move(exchange, &origin->sent);
}

void origin_release(struct origin *origin, struct exchange *exchange)
{
    origin_forget(origin, exchange);
    exchange_leave_origin(exchange);
}

void origin_turn_away(struct origin *origin, struct exchange *exchange, struct refusal refusal)
{
    exchange->origin.stream_id = 0;
    move(exchange, &origin->turned_away);
    wire_wake(&origin->wire);
    if (!exchange_rewind(exchange))
        exchange_fail(exchange, refusal, NULL);
}

void origin_write_authority(const struct origin *origin, struct writer *writer)
{
    const struct destination *destination = origin->destination;

    writer_slice(writer, hostname_slice(&destination->host));
    if (destination->port != (destination->has_tls ? PORT_HTTPS : PORT_HTTP))
        writer_format(writer, ":%u", destination->port);
}
