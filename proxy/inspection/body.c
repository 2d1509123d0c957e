#include "proxy/inspection/body.h"

#define READ_ON_BELOW (64 * KIB)

bool body_has_room(const struct body *body)
{
    return pool_bytes(&body->bytes).length < READ_ON_BELOW;
}

static void wake_sink(const struct body *body)
{
    if (body->sink->stream_id)
        nghttp2_session_resume_data(body->sink->wire->http2, body->sink->stream_id);
    if (body->sink->wire)
        wire_wake(body->sink->wire);
}

/* A small window would slow a download from far away. */
static void grow_window(struct body *body)
{
    struct pool *pool = body->pool;
    size_t window = BODY_WINDOW_FIRST + body->window_growth;

    if (nghttp2_session_check_server_session(body->source->wire->http2) || body->passed < window ||
        body->bytes.data || window >= BODY_WINDOW_MAX || pool->promised + window > pool->limit / 4 ||
        nghttp2_session_set_local_window_size(body->source->wire->http2, 0, body->source->stream_id,
                                              (int32_t)(2 * window)) != 0)
        return;
    pool->promised += window;
    body->window_growth += window;
}

static void give_credit(struct body *body, size_t count)
{
    struct wire *wire = body->source->wire;

    if (!wire || body->state != BODY_OPEN)
        return;
    if (body->source->stream_id) {
        nghttp2_session_consume_stream(wire->http2, body->source->stream_id, count);
        grow_window(body);
    }
    if (wire->http2 ? nghttp2_session_want_write(wire->http2)
                    : wire->inbox.data || (wire->transport && wire->transport->is_readable))
        wire_wake(wire);
}

bool body_add(struct body *body, struct slice bytes)
{
    if (body->is_unwanted) {
        give_credit(body, bytes.length);
        return true;
    }
    wake_sink(body);
    return pool_append(body->pool, &body->bytes, bytes);
}

void body_end(struct body *body, enum body_state state)
{
    body->state = state;
    if (state == BODY_WHOLE)
        body->held_back = 0;
    wake_sink(body);
}

struct slice body_ready(const struct body *body)
{
    struct slice bytes = pool_bytes(&body->bytes);

    return slice_first(bytes, bytes.length - body->held_back);
}

void body_consume(struct body *body, size_t count)
{
    pool_consume(body->pool, &body->bytes, count);
    body->passed += count;
    if (body->passed <= body->credited)
        return;
    give_credit(body, (size_t)(body->passed - body->credited));
    body->credited = body->passed;
}

bool body_is_through(const struct body *body)
{
    return body->state == BODY_WHOLE && !body->bytes.data;
}

void body_drop(struct body *body)
{
    size_t count = pool_bytes(&body->bytes).length;

    body->is_unwanted = true;
    body->held_back = 0;
    pool_consume(body->pool, &body->bytes, SIZE_MAX);
    give_credit(body, count);
    if (body->source->wire)
        wire_wake(body->source->wire);
}

void body_free(struct body *body)
{
    body->pool->promised -= body->window_growth;
    pool_consume(body->pool, &body->bytes, SIZE_MAX);
    pool_consume(body->pool, &body->trailers, SIZE_MAX);
}
