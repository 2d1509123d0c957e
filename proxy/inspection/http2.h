/* What both sides do on a wire that speaks HTTP/2. nghttp2 does the framing, and checks RFC 9113, section 8.
 */
#pragma once

#include "proxy/inspection/exchange.h"

#define HTTP2_STREAMS_MAX 100

/* Each callback gets the wire as its user data. A stream's user data is its exchange, or NULL. */
struct http2_side {
    bool is_server;
    nghttp2_on_frame_recv_callback on_frame;
    nghttp2_on_frame_send_callback on_frame_sent;        /* may be NULL */
    nghttp2_on_invalid_frame_recv_callback on_bad_frame; /* may be NULL */
    nghttp2_on_stream_close_callback on_stream_closed;
};

/* The fields of a head that is being written. It points into their texts. */
struct http2_fields {
    size_t count;
    nghttp2_nv items[HTTP_FIELDS_MAX + 8];
};

/* A failure is the wire's fault. */
void http2_start(struct wire *wire, const struct http2_side *side);

/* One read, with its callbacks; and all that there is to write. */
void http2_read(struct wire *wire);
void http2_write(struct wire *wire);

/* Whether both sides have said all. */
bool http2_is_over(struct wire *wire);

struct exchange *http2_exchange(const struct wire *wire, int32_t stream_id);

/* The value of a field of the head that has just arrived, or an empty one. */
struct slice http2_field(const struct wire *wire, const char *name);

/* Adds the end-to-end fields of that head. Returns whether it has a content-length, which `length` then gets.
 */
bool http2_take_fields(const struct wire *wire, struct writer *fields, uint64_t *length);

/* For a frame that ends the stream and is not a request's or a response's own head. */
void http2_end_body(struct wire *wire, const nghttp2_frame *frame, struct exchange *exchange);

void http2_add_field(struct http2_fields *fields, const char *name, struct slice value);
void http2_add_fields(struct http2_fields *fields, struct slice list);

/* Sends the stream's body as it comes. */
extern const nghttp2_data_provider http2_body_provider;
