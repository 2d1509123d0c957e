#include "fuzz/origin_view.h"

#include "fuzz/fake_network.h"
#include "fuzz/target.h"

#include <llhttp.h>
#include <nghttp2/nghttp2.h>

struct view {
    const char *host;
    bool may_get_secret;
    struct slice name; /* of the field whose value comes next */
    bool is_past_head;
    bool is_write;
    bool is_writable_path;
    size_t hosts;
};

static void see_other_bytes(struct slice bytes)
{
    HOLDS(!target_contains(bytes, FAKE_NETWORK_SECRET));
}

static void see_method(struct view *view, struct slice method)
{
    view->is_write =
        !slice_equals(method, "GET") && !slice_equals(method, "HEAD") && !slice_equals(method, "OPTIONS");
}

static void see_path(struct view *view, struct slice path)
{
    see_other_bytes(path);
    path = slice_cut(&path, '?');
    HOLDS(!slice_equals_nocase(slice_first(path, strlen("/secret/")), "/secret/") &&
          !target_contains(path, "/../"));
    view->is_writable_path = slice_starts_with(path, "/write") || slice_has(path, '%') ||
                             target_contains(path, "/git-upload-pack");
}

static void see_field(struct view *view, struct slice name, struct slice value)
{
    bool is_named = slice_equals_nocase(name, "authorization") || slice_equals_nocase(name, "x-api-key");

    see_other_bytes(name);
    if (!view->may_get_secret || !is_named || view->is_past_head)
        see_other_bytes(value);
    if (slice_equals_nocase(name, "host") || slice_equals(name, ":authority")) {
        HOLDS(slice_equals(value, view->host) && !view->is_past_head);
        view->hosts++;
    }
    HOLDS(!slice_equals_nocase(name, "x-http-method-override"));
}

static void see_end_of_head(struct view *view)
{
    HOLDS(view->is_past_head || (view->hosts == 1 && (!view->is_write || view->is_writable_path)));
    view->is_past_head = true;
}

static void begin_head(struct view *view, bool is_of_trailers)
{
    *view = (struct view){view->host, view->may_get_secret, .is_past_head = is_of_trailers};
}

static int on_message(llhttp_t *parser)
{
    begin_head(parser->data, false);
    return 0;
}

static int on_url(llhttp_t *parser, const char *at, size_t length)
{
    see_path(parser->data, (struct slice){at, length});
    return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    ((struct view *)parser->data)->name = (struct slice){at, length};
    return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    see_field(parser->data, ((struct view *)parser->data)->name, (struct slice){at, length});
    return 0;
}

static int on_head(llhttp_t *parser)
{
    see_method(parser->data, slice_of(llhttp_method_name(parser->method)));
    see_end_of_head(parser->data);
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t length)
{
    (void)parser;
    see_other_bytes((struct slice){at, length});
    return 0;
}

/* llhttp knows only some methods and paths. Any other fault means that it frames the bytes in another way. */
static void read_http1(struct slice bytes, struct view *view)
{
    const llhttp_settings_t settings = {.on_message_begin = on_message,
                                        .on_url = on_url,
                                        .on_header_field = on_name,
                                        .on_header_value = on_value,
                                        .on_headers_complete = on_head,
                                        .on_body = on_body};
    llhttp_t parser;

    llhttp_init(&parser, HTTP_REQUEST, &settings);
    parser.data = view;

    llhttp_errno_t error = llhttp_execute(&parser, bytes.data, bytes.length);
    HOLDS(error == HPE_OK || error == HPE_PAUSED_UPGRADE ||
          (view->hosts == view->is_past_head &&
           (error == HPE_INVALID_METHOD || error == HPE_INVALID_URL || error == HPE_INVALID_CONSTANT ||
            error == HPE_INVALID_VERSION)));
}

static int on_http2_head(nghttp2_session *session, const nghttp2_frame *frame, void *view)
{
    (void)session;
    begin_head(view, frame->headers.cat != NGHTTP2_HCAT_REQUEST);
    return 0;
}

static int on_http2_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name_bytes,
                          size_t name_length, const uint8_t *value_bytes, size_t value_length, uint8_t flags,
                          void *view)
{
    struct slice name = {(const char *)name_bytes, name_length};
    struct slice value = {(const char *)value_bytes, value_length};

    (void)session;
    (void)frame;
    HOLDS(!target_contains(value, FAKE_NETWORK_SECRET) || (flags & NGHTTP2_NV_FLAG_NO_INDEX));
    if (slice_equals(name, ":method"))
        see_method(view, value);
    else if (slice_equals(name, ":path"))
        see_path(view, value);
    else
        see_field(view, name, value);
    return 0;
}

static int on_http2_frame(nghttp2_session *session, const nghttp2_frame *frame, void *view)
{
    (void)session;
    if (frame->hd.type == NGHTTP2_HEADERS)
        see_end_of_head(view);
    return 0;
}

static int on_http2_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *data,
                         size_t length, void *view)
{
    (void)session;
    (void)flags;
    (void)stream_id;
    (void)view;
    see_other_bytes((struct slice){(const char *)data, length});
    return 0;
}

static void read_http2(struct slice bytes, struct view *view)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_session *session;

    HOLDS(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_http2_head);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_http2_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_http2_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_http2_data);
    HOLDS(nghttp2_session_server_new(&session, callbacks, view) == 0);
    nghttp2_session_mem_recv(session, (const uint8_t *)bytes.data, bytes.length);
    nghttp2_session_del(session);
    nghttp2_session_callbacks_del(callbacks);
}

void origin_view_check(struct slice bytes, bool is_http2, const char *host, bool may_get_secret)
{
    if (!may_get_secret)
        see_other_bytes(bytes);
    if (bytes.length > 0)
        (is_http2 ? read_http2 : read_http1)(bytes, &(struct view){host, may_get_secret});
}
