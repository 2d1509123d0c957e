/* The HTTP server of the gateway and the webhook: one small request at a time, whose answer may be held back.
 */
#pragma once

#include "approval/gateway/server_tls.h"
#include "base/list.h"
#include "http/message.h"
#include "http/request.h"

#include <uv.h>

#define SERVER_BODY_MAX (512 * KIB)

union server_socket {
    uv_handle_t handle;
    uv_stream_t stream;
    uv_tcp_t tcp;
    uv_pipe_t pipe;
};

enum exchange_state {
    EXCHANGE_READING,
    EXCHANGE_HELD,
    EXCHANGE_ANSWERED,
    EXCHANGE_CLOSED, /* freed at the end of this turn of the loop */
};

struct exchange {
    union server_socket socket;
    uv_timer_t timer;
    uv_write_t write;
    uv_shutdown_t shutdown;
    unsigned open_handles;
    struct server *server;
    struct link link;
    enum exchange_state state;
    bool is_authorised;  /* on_head has accepted it */
    bool is_sent;        /* all of its answer */
    bool client_is_done; /* it has shut its side */
    bool omits_body;
    struct ssl_st *tls; /* NULL for plain HTTP */
    struct http_message message;
    struct writer answer;
    void *data; /* for the hooks */
};

/* on_body and on_hold_timeout must answer the request, or hold it. */
struct server_hooks {
    void (*on_head)(struct exchange *exchange, const struct http_request *request); /* may answer early */
    void (*on_body)(struct exchange *exchange, struct slice body);
    void (*on_hold_timeout)(struct exchange *exchange);
    void (*on_abandoned)(struct exchange *exchange); /* while it was held */
    void (*on_closed)(struct exchange *exchange);    /* it frees `data` */
};

struct server {
    const struct server_hooks *hooks;
    union server_socket listeners[2];
    const struct server_tls *tls; /* for the TCP socket; may be NULL */
    bool keeps_connections;       /* after a whole request that succeeds, await another */
    struct link anonymous;        /* not yet authorised, oldest first */
    size_t anonymous_count;
    struct link busy;
    struct link held;
};

/* Takes over the two listening sockets. The second may be -1. */
void server_start(struct server *server, uv_loop_t *loop, const struct server_hooks *hooks, int tcp_fd,
                  int unix_fd);

/* The loop must then run, to close its handles. */
void server_stop(struct server *server);

void server_answer(struct exchange *exchange, unsigned status, const char *content_type, struct slice body);

/* `error` is a word for programs, and `text` a sentence for people. */
void server_refuse(struct exchange *exchange, unsigned status, const char *error, const char *text);

/* Keeps it open without an answer, for long polling. The request's bytes are freed. */
void server_hold(struct exchange *exchange, unsigned seconds);
