#include "proxy/inspection/http2.h"

#include "http/fields.h"
#include "proxy/io/library_memory.h"

#define FRAME_HEAD_SIZE 9
#define FIELDS_FLOOD (4 * HTTP_FIELDS_MAX) /* in one head: the connection ends */

/* Each stream has its own window, so that one which stalls holds up no other. */
#define CONNECTION_WINDOW (1 << 30)

struct exchange *http2_exchange(const struct wire *wire, int32_t stream_id)
{
    return stream_id > 0 ? nghttp2_session_get_stream_user_data(wire->http2, stream_id) : NULL;
}

static struct body *incoming_body(const struct wire *wire, struct exchange *exchange)
{
    return exchange->client.wire == wire ? &exchange->up : &exchange->down;
}

static struct body *outgoing_body(const struct wire *wire, struct exchange *exchange)
{
    return exchange->client.wire == wire ? &exchange->down : &exchange->up;
}

static int on_head_begins(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct wire *wire = user;

    (void)session;
    (void)frame;
    pool_consume(&wire->proxy->pool, &wire->inbox, SIZE_MAX);
    wire->head_fault = NO_REFUSAL;
    wire->field_count = 0;
    return 0;
}

static struct refusal keep_field(struct wire *wire, struct http_field field)
{
    static const struct slice end = {"", 1};
    struct pool *pool = &wire->proxy->pool;
    size_t size = field.name.length + field.value.length + 2;

    if (wire->field_count >= HTTP_FIELDS_MAX)
        return refusal_of(REASON_HEAD_TOO_LARGE, "the head has more than 256 fields");
    if (pool_bytes(&wire->inbox).length + size > HTTP_HEAD_MAX)
        return refusal_of(REASON_HEAD_TOO_LARGE, NULL);
    if (!http_field_is_valid(
            (struct http_field){slice_after(field.name, slice_starts_with(field.name, ":")), field.value}))
        return refusal_of(REASON_BAD_REQUEST, "a header has a character that HTTP forbids");
    if (!pool_reserve(pool, &wire->inbox, wire->inbox.data ? size : size + 512) ||
        !pool_append(pool, &wire->inbox, field.name) || !pool_append(pool, &wire->inbox, end) ||
        !pool_append(pool, &wire->inbox, slice_trim(field.value)) || !pool_append(pool, &wire->inbox, end))
        return refusal_of(REASON_OVERLOADED, NULL);
    return NO_REFUSAL;
}

/* It gets the fields that nghttp2 finds invalid too, which would otherwise vanish without a word. */
static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags, void *user)
{
    struct wire *wire = user;

    (void)session;
    (void)frame;
    (void)flags;
    if (!wire->head_fault.reason)
        wire->head_fault = keep_field(wire, (struct http_field){{(const char *)name, name_length},
                                                                {(const char *)value, value_length}});
    return ++wire->field_count > FIELDS_FLOOD ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t length, void *user)
{
    struct exchange *exchange = http2_exchange(user, stream_id);

    (void)flags;
    nghttp2_session_consume_connection(session, length);
    if (exchange && incoming_body(user, exchange)->state == BODY_OPEN)
        exchange_add(exchange, incoming_body(user, exchange), (struct slice){(const char *)data, length});
    return 0;
}

static void submit_trailers(nghttp2_session *session, int32_t stream_id, struct slice trailers,
                            uint32_t *flags)
{
    struct http2_fields fields;

    fields.count = 0;
    http2_add_fields(&fields, trailers);
    if (nghttp2_submit_trailer(session, stream_id, fields.items, fields.count) != 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, stream_id, NGHTTP2_INTERNAL_ERROR);
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
}

static ssize_t measure_data(nghttp2_session *session, int32_t stream_id, uint8_t *unused, size_t most,
                            uint32_t *flags, nghttp2_data_source *source, void *user)
{
    struct exchange *exchange = http2_exchange(user, stream_id);
    const struct body *body = exchange ? outgoing_body(user, exchange) : NULL;
    size_t ready = body ? body_ready(body).length : 0;

    (void)unused;
    (void)source;
    if (body && ready == 0 && body->state == BODY_BROKEN)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; /* which resets the stream */
    if (!body || body->is_unwanted || (ready == 0 && body->state == BODY_OPEN))
        return NGHTTP2_ERR_DEFERRED;

    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (ready > most || body->state != BODY_WHOLE)
        return (ssize_t)(ready > most ? most : ready);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (body->trailers.data)
        submit_trailers(session, stream_id, pool_bytes(&body->trailers), flags);
    return (ssize_t)ready;
}

const nghttp2_data_provider http2_body_provider = {.read_callback = measure_data};

static int write_data(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *head, size_t length,
                      nghttp2_data_source *source, void *user)
{
    struct wire *wire = user;
    struct exchange *exchange = http2_exchange(wire, frame->hd.stream_id);
    struct body *body = outgoing_body(wire, exchange);
    struct slice ready = body_ready(body);

    (void)session;
    (void)source;
    if (ready.length > length && wire->outbox.capacity < WIRE_BATCH &&
        !pool_reserve(body->pool, &wire->outbox, slice_first(ready, WIRE_BATCH).length + 16 * KIB)) {
        exchange_cut(exchange, refusal_of(REASON_OVERLOADED, NULL));
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    wire_queue(wire, (struct slice){(const char *)head, FRAME_HEAD_SIZE});
    wire_queue(wire, slice_first(ready, length));
    exchange_consume(exchange, body, length);
    return wire_has_room(wire) ? 0 : NGHTTP2_ERR_PAUSE;
}

static int new_session(struct wire *wire, const struct http2_side *side, nghttp2_session_callbacks *callbacks,
                       nghttp2_option *option)
{
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begins);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, side->on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, side->on_frame_sent);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, side->on_bad_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, side->on_stream_closed);
    nghttp2_option_set_no_auto_window_update(option, true);
    nghttp2_option_set_no_closed_streams(option, true);
    nghttp2_option_set_max_send_header_block_length(option, 4 * HTTP_HEAD_MAX);
    return (side->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
        &wire->http2, callbacks, wire, option, library_memory_for_nghttp2());
}

void http2_start(struct wire *wire, const struct http2_side *side)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, side->is_server ? BODY_WINDOW_OF_CLIENTS : BODY_WINDOW_FIRST},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_MAX},
        {side->is_server ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS : NGHTTP2_SETTINGS_ENABLE_PUSH,
         side->is_server ? HTTP2_STREAMS_MAX : 0},
    };
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    bool is_made = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0 &&
                   new_session(wire, side, callbacks, option) == 0;

    if (!is_made)
        wire->http2 = NULL;
    if (!is_made ||
        nghttp2_submit_settings(wire->http2, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) != 0 ||
        nghttp2_session_set_local_window_size(wire->http2, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) != 0)
        wire_fail(wire, REASON_OVERLOADED, NULL);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(option);
}

static void fail(struct wire *wire, ssize_t error)
{
    if (error == NGHTTP2_ERR_NOMEM)
        wire_fail(wire, REASON_OVERLOADED, NULL);
    else if (nghttp2_session_check_server_session(wire->http2))
        wire_fail(wire, REASON_BAD_REQUEST, "the client's HTTP/2 is malformed, or a flood");
    else
        wire_fail(wire, REASON_BAD_RESPONSE, "the host's HTTP/2 is malformed, or a flood");
}

void http2_read(struct wire *wire)
{
    struct slice bytes = wire_read(wire, WIRE_BATCH);
    ssize_t result = bytes.length > 0
                         ? nghttp2_session_mem_recv(wire->http2, (const uint8_t *)bytes.data, bytes.length)
                         : 0;

    if (result < 0)
        fail(wire, result);
}

void http2_write(struct wire *wire)
{
    const uint8_t *bytes;
    ssize_t count = 1;

    while (wire_has_room(wire) && (count = nghttp2_session_mem_send(wire->http2, &bytes)) > 0)
        wire_queue(wire, (struct slice){(const char *)bytes, (size_t)count});
    if (count < 0)
        fail(wire, count);

    bool has_more = !wire_has_room(wire);
    if (wire_flush(wire) && has_more)
        wire_wake(wire);
}

bool http2_is_over(struct wire *wire)
{
    return !nghttp2_session_want_read(wire->http2) && !nghttp2_session_want_write(wire->http2);
}

struct slice http2_field(const struct wire *wire, const char *name)
{
    struct slice value = slice_of("");

    http_fields_find(pool_bytes(&wire->inbox), name, &value);
    return value;
}

bool http2_take_fields(const struct wire *wire, struct writer *fields, uint64_t *length)
{
    bool has_length = false;

    for (struct slice rest = pool_bytes(&wire->inbox); rest.length > 0;) {
        struct http_field field = http_fields_next(&rest);

        if (slice_equals(field.name, "content-length"))
            has_length = slice_to_number(field.value, INT64_MAX, length);
        else if (field.name.data[0] != ':' && http_head_passes_on(NULL, field.name))
            http_fields_add(fields, field.name, field.value);
    }
    return has_length;
}

void http2_end_body(struct wire *wire, const nghttp2_frame *frame, struct exchange *exchange)
{
    struct body *body = incoming_body(wire, exchange);
    bool has_trailers = frame->hd.type == NGHTTP2_HEADERS;

    if (has_trailers && wire->head_fault.reason)
        exchange_fail(exchange,
                      body == &exchange->up ? wire->head_fault
                                            : refusal_of(REASON_BAD_RESPONSE, reason_cause(wire->head_fault)),
                      NULL);
    else
        exchange_end_body(exchange, body, has_trailers ? pool_bytes(&wire->inbox) : slice_of(""));
}

static void add(struct http2_fields *fields, struct slice name, struct slice value)
{
    INVARIANT(fields->count < COUNT_OF(fields->items));
    fields->items[fields->count++] = (nghttp2_nv){unconst(name.data), unconst(value.data), name.length,
                                                  value.length, NGHTTP2_NV_FLAG_NONE};
}

void http2_add_field(struct http2_fields *fields, const char *name, struct slice value)
{
    add(fields, slice_of(name), value);
}

void http2_add_fields(struct http2_fields *fields, struct slice list)
{
    while (list.length > 0) {
        struct http_field field = http_fields_next(&list);

        add(fields, field.name, field.value);
    }
}
