#include "approval/gateway/server.h"

#include <string.h>

#define TIMEOUT_MS 10000 /* for a request to arrive, and again for its answer to leave */

/* The API server closes an idle connection after 90 s. Were we first, its next request could be lost. */
#define IDLE_MS 120000

/* Past this the oldest is closed, so that clients without a token cannot use up connections or memory. */
#define ANONYMOUS_MAX 512

static const char common_fields[] =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "X-Frame-Options: DENY\r\n";

static const char *reason_phrase(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},        {400, "Bad Request"}, {401, "Unauthorized"},      {403, "Forbidden"},
        {404, "Not Found"}, {409, "Conflict"},    {413, "Content Too Large"}, {429, "Too Many Requests"}};

    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (phrases[i].status == status)
            return phrases[i].phrase;
    }
    return "Service Unavailable";
}

static void on_closed(uv_handle_t *handle)
{
    struct exchange *exchange = handle->data;

    if (--exchange->open_handles > 0)
        return;
    http_message_free(&exchange->message);
    free(exchange->answer.data);
    server_tls_end(exchange->tls);
    free(exchange);
}

static void close_exchange(struct exchange *exchange)
{
    if (exchange->state == EXCHANGE_CLOSED)
        return;
    exchange->state = EXCHANGE_CLOSED;
    if (!exchange->is_authorised)
        exchange->server->anonymous_count--;
    list_remove(&exchange->link);
    exchange->server->hooks->on_closed(exchange);
    uv_close(&exchange->socket.handle, on_closed);
    uv_close((uv_handle_t *)&exchange->timer, on_closed);
}

static void move_to(struct link *list, struct exchange *exchange)
{
    list_remove(&exchange->link);
    list_append(list, &exchange->link);
}

static void on_deadline(uv_timer_t *timer)
{
    struct exchange *exchange = timer->data;

    if (exchange->state == EXCHANGE_HELD)
        exchange->server->hooks->on_hold_timeout(exchange);
    else
        close_exchange(exchange);
}

/* The client closes first: a close with its bytes unread would be a reset, which can destroy the answer. */
static void on_sent(uv_shutdown_t *shutdown, int status)
{
    struct exchange *exchange = shutdown->handle->data;

    exchange->is_sent = true;
    if (status < 0 || exchange->client_is_done)
        close_exchange(exchange);
}

static void await_request(struct exchange *exchange, uint64_t timeout_ms);

static void on_sent_and_kept(uv_write_t *write, int status)
{
    struct exchange *exchange = write->handle->data;

    if (status < 0 || exchange->state == EXCHANGE_CLOSED) {
        close_exchange(exchange);
        return;
    }
    http_message_free(&exchange->message);
    exchange->answer.length = 0;
    list_remove(&exchange->link);
    await_request(exchange, IDLE_MS);
}

static bool encrypt_answer(struct exchange *exchange, bool is_last)
{
    bool is_written = server_tls_write(exchange->tls, writer_result(&exchange->answer), is_last);

    exchange->answer.length = 0;
    return is_written && server_tls_take_output(exchange->tls, &exchange->answer);
}

void server_answer(struct exchange *exchange, unsigned status, const char *content_type, struct slice body)
{
    struct writer *answer = &exchange->answer;
    bool is_kept =
        exchange->server->keeps_connections && status == 200 && exchange->message.state == HTTP_MESSAGE_WHOLE;

    INVARIANT(exchange->state < EXCHANGE_ANSWERED);
    exchange->state = EXCHANGE_ANSWERED;
    if (exchange->is_authorised)
        move_to(&exchange->server->busy, exchange);
    if (!writer_grow(answer, sizeof common_fields + 256 + body.length)) {
        close_exchange(exchange);
        return;
    }
    writer_format(answer, "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%s%s%s\r\n", status,
                  reason_phrase(status), content_type, body.length, is_kept ? "" : "Connection: close\r\n",
                  common_fields, status == 401 ? "WWW-Authenticate: Bearer\r\n" : "");
    if (!exchange->omits_body)
        writer_slice(answer, body);
    uv_timer_start(&exchange->timer, on_deadline, TIMEOUT_MS, 0);
    if ((exchange->tls && !encrypt_answer(exchange, !is_kept)) ||
        uv_write(&exchange->write, &exchange->socket.stream, &(uv_buf_t){answer->data, answer->length}, 1,
                 is_kept ? on_sent_and_kept : NULL) ||
        (is_kept ? uv_read_stop(&exchange->socket.stream)
                 : uv_shutdown(&exchange->shutdown, &exchange->socket.stream, on_sent)))
        close_exchange(exchange);
}

void server_refuse(struct exchange *exchange, unsigned status, const char *error, const char *text)
{
    char bytes[2 * KIB];
    struct writer body = WRITER_OVER(bytes);

    writer_format(&body, "{\"error\":\"%s\",\"message\":", error);
    writer_json_string(&body, slice_first(slice_of(text), 320));
    writer_text(&body, "}\n");
    server_answer(exchange, status, "application/json", writer_result(&body));
}

void server_hold(struct exchange *exchange, unsigned seconds)
{
    exchange->state = EXCHANGE_HELD;
    http_message_free(&exchange->message);
    move_to(&exchange->server->held, exchange);
    uv_timer_start(&exchange->timer, on_deadline, 1000 * (uint64_t)seconds, 0);
}

static void take_head(struct exchange *exchange)
{
    struct http_request request;
    struct refusal refusal = http_request_parse(exchange->message.head, &request);

    exchange->omits_body = request.expectation.is_head;
    if (!refusal.reason && request.form != HTTP_FORM_ORIGIN)
        refusal = refusal_of(REASON_BAD_REQUEST, "this is a gateway, not a proxy");
    if (refusal.reason)
        server_refuse(exchange, 400, "bad_request", reason_cause(refusal));
    else
        exchange->server->hooks->on_head(exchange, &request);
    if (exchange->state != EXCHANGE_READING)
        return;
    exchange->is_authorised = true;
    exchange->server->anonymous_count--;
    move_to(&exchange->server->busy, exchange);
    http_message_expect(&exchange->message, request.body);
}

static void take_bytes(struct exchange *exchange, struct slice bytes)
{
    struct http_message *message = &exchange->message;

    http_message_add(message, bytes);
    if (message->state == HTTP_MESSAGE_AFTER_HEAD)
        take_head(exchange);
    if (message->state == HTTP_MESSAGE_WHOLE)
        exchange->server->hooks->on_body(exchange, writer_result(&message->body));
    else if (message->state == HTTP_MESSAGE_MALFORMED)
        server_refuse(exchange, 400, "bad_request", "the request is malformed");
    else if (message->state == HTTP_MESSAGE_TOO_LARGE)
        server_refuse(exchange, 413, "too_large", "a request can have 16 KiB of head and 512 KiB of body");
}

/* A handshake's bytes fit a fresh socket's buffer. */
static bool send_handshake(struct exchange *exchange)
{
    struct writer output = {0};
    bool is_sent =
        server_tls_take_output(exchange->tls, &output) &&
        (output.length == 0 || uv_try_write(&exchange->socket.stream, &(uv_buf_t){output.data, output.length},
                                            1) == (int)output.length);

    free(output.data);
    return is_sent;
}

static void take_tls(struct exchange *exchange, struct slice bytes)
{
    char plain[HTTP_MESSAGE_HEAD_MAX];

    server_tls_take_input(exchange->tls, bytes);
    while (exchange->state == EXCHANGE_READING) {
        int count = server_tls_read(exchange->tls, plain, sizeof plain);

        if (!send_handshake(exchange) || count < 0)
            close_exchange(exchange);
        else if (count > 0)
            take_bytes(exchange, (struct slice){plain, (size_t)count});
        else
            return;
    }
}

static void on_alloc(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer)
{
    static char bytes[HTTP_MESSAGE_HEAD_MAX];

    (void)handle;
    (void)wanted;
    *buffer = (uv_buf_t){bytes, sizeof bytes};
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct exchange *exchange = stream->data;
    bool was_held = exchange->state == EXCHANGE_HELD;

    if (count > 0 && exchange->state == EXCHANGE_READING)
        (exchange->tls ? take_tls : take_bytes)(exchange, (struct slice){buffer->base, (size_t)count});
    if (count >= 0)
        return;
    exchange->client_is_done = true;
    if (was_held) {
        move_to(&exchange->server->busy, exchange);
        exchange->server->hooks->on_abandoned(exchange);
    }
    if (count != UV_EOF || exchange->state != EXCHANGE_ANSWERED || exchange->is_sent)
        close_exchange(exchange);
}

static void await_request(struct exchange *exchange, uint64_t timeout_ms)
{
    struct server *server = exchange->server;

    if (server->anonymous_count++ == ANONYMOUS_MAX)
        close_exchange(CONTAINER_OF(server->anonymous.next, struct exchange, link));
    list_append(&server->anonymous, &exchange->link);
    exchange->state = EXCHANGE_READING;
    exchange->is_authorised = false;
    exchange->message.body_limit = SERVER_BODY_MAX;
    uv_timer_start(&exchange->timer, on_deadline, timeout_ms, 0);
    if (uv_read_start(&exchange->socket.stream, on_alloc, on_read))
        close_exchange(exchange);
}

static void open_socket(uv_loop_t *loop, uv_handle_type type, union server_socket *socket, void *owner)
{
    INVARIANT((type == UV_TCP ? uv_tcp_init(loop, &socket->tcp) : uv_pipe_init(loop, &socket->pipe, 0)) == 0);
    socket->handle.data = owner;
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct server *server = listener->data;

    if (status < 0)
        return;
    struct exchange *exchange = malloc(sizeof *exchange);
    INVARIANT(exchange != NULL); /* libuv stops listening for good if a connection is left unaccepted */
    *exchange = (struct exchange){.open_handles = 2, .server = server};
    open_socket(listener->loop, listener->type, &exchange->socket, exchange);
    uv_timer_init(listener->loop, &exchange->timer);
    exchange->timer.data = exchange;
    bool has_tls = server->tls && listener->type == UV_TCP;
    bool is_open = uv_accept(listener, &exchange->socket.stream) == 0 &&
                   (!has_tls || (exchange->tls = server_tls_accept(server->tls)));

    await_request(exchange, TIMEOUT_MS);
    if (!is_open)
        close_exchange(exchange);
}

void server_start(struct server *server, uv_loop_t *loop, const struct server_hooks *hooks, int tcp_fd,
                  int unix_fd)
{
    *server = (struct server){.hooks = hooks};
    list_init(&server->anonymous);
    list_init(&server->busy);
    list_init(&server->held);
    open_socket(loop, UV_TCP, &server->listeners[0], server);
    open_socket(loop, UV_NAMED_PIPE, &server->listeners[1], server);
    INVARIANT(uv_tcp_open(&server->listeners[0].tcp, tcp_fd) == 0 &&
              uv_tcp_nodelay(&server->listeners[0].tcp, 1) == 0 &&
              uv_listen(&server->listeners[0].stream, SOMAXCONN, on_connection) == 0);
    if (unix_fd >= 0)
        INVARIANT(uv_pipe_open(&server->listeners[1].pipe, unix_fd) == 0 &&
                  uv_listen(&server->listeners[1].stream, SOMAXCONN, on_connection) == 0);
}

void server_stop(struct server *server)
{
    struct link *lists[] = {&server->anonymous, &server->busy, &server->held};

    for (size_t i = 0; i < COUNT_OF(server->listeners); i++)
        uv_close(&server->listeners[i].handle, NULL);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct link *link; (link = list_pop(lists[i]));)
            close_exchange(CONTAINER_OF(link, struct exchange, link));
    }
}
