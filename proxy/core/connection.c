#include "proxy/core/connection.h"

#include "proxy/log/records.h"

#define LINGER_MS 30000

struct connection {
    uv_timer_t timer;
    struct proxy *proxy;
    struct link in_list;
    struct transport *client;
    struct stream stream;
};

static void join(struct connection_list *list, struct connection *conn)
{
    list_append(&list->members, &conn->in_list);
    list->count++;
}

static void leave(struct connection_list *list, struct connection *conn)
{
    list_remove(&conn->in_list);
    list->count--;
}

static struct connection *oldest(const struct connection_list *list)
{
    return CONTAINER_OF(list->members.next, struct connection, in_list);
}

static void free_connection(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct connection, timer));
}

static void stop_lingering(struct connection *conn)
{
    leave(&conn->proxy->lingering, conn);
    transport_close(conn->client);
    uv_close((uv_handle_t *)&conn->timer, free_connection);
}

static void on_linger_timeout(uv_timer_t *timer)
{
    stop_lingering(CONTAINER_OF(timer, struct connection, timer));
}

/* Closing with bytes unread sends a reset, which can destroy an answer that the client has yet to read. */
static void linger(struct transport *client)
{
    ssize_t count = TRANSPORT_END;

    if (!client->is_at_end && !client->has_failed)
        count = transport_read(client, NULL, MIB, TRANSPORT_DISCARD);
    if (count > 0)
        transport_yield(client);
    else if (count != TRANSPORT_WAIT)
        stop_lingering(client->owner);
}

static void on_stream_end(struct stream *stream, struct slice answer, bool must_reset)
{
    struct connection *conn = CONTAINER_OF(stream, struct connection, stream);
    struct connection_list *lingering = &conn->proxy->lingering;
    struct transport *client = conn->client;

    /* An answer is short, so it fits unless the client has stopped reading. */
    if (must_reset)
        transport_shutdown(client, TRANSPORT_RESET);
    else if (answer.length > 0 && !client->has_failed)
        transport_write(client, answer, TRANSPORT_WITH_FIN);
    if (!client->is_at_end && !client->has_failed)
        transport_shutdown(client, TRANSPORT_FIN);

    if (lingering->count == lingering->limit)
        stop_lingering(oldest(lingering));
    leave(&conn->proxy->active, conn);
    join(lingering, conn);
    uv_timer_start(&conn->timer, on_linger_timeout, LINGER_MS, 0);
    client->on_ready = linger;
    linger(client);
}

static void on_stream_timeout(uv_timer_t *timer)
{
    stream_time_out(&CONTAINER_OF(timer, struct connection, timer)->stream);
}

static void set_stream_timeout(struct stream *stream, uint64_t ms)
{
    uv_timer_start(&CONTAINER_OF(stream, struct connection, stream)->timer, on_stream_timeout, ms, 0);
}

static void on_client_ready(struct transport *client)
{
    struct connection *conn = client->owner;

    stream_advance(&conn->stream);
}

void connection_accept(struct proxy *proxy, int fd, const struct frontend *frontend)
{
    static const struct stream_owner owner = {.set_timeout = set_stream_timeout, .on_end = on_stream_end};
    struct connection *conn = calloc(1, sizeof *conn);
    struct transport *client = endpoint_open(&proxy->poller, fd, on_client_ready, conn);

    if (!conn || !client) {
        records_deny_unread(&proxy->log, ++proxy->accepted, REASON_OVERLOADED);
        transport_close(client);
        free(conn);
        return;
    }
    conn->proxy = proxy;
    conn->client = client;
    conn->stream = (struct stream){.proxy = proxy, .owner = &owner, .frontend = frontend, .client = client};
    uv_timer_init(&proxy->loop, &conn->timer);
    join(&proxy->active, conn);
    stream_start(&conn->stream);
    if (proxy->active.count > proxy->active.limit)
        stream_refuse(&conn->stream, REASON_OVERLOADED);
}

void connection_freeze_all(struct proxy *proxy)
{
    proxy->is_frozen = true;
    while (proxy->active.count > 0)
        stream_cut(&oldest(&proxy->active)->stream, refusal_of(REASON_FROZEN, NULL));
}

void connection_close_all(struct proxy *proxy)
{
    while (proxy->active.count > 0) {
        struct stream *stream = &oldest(&proxy->active)->stream;
        stream->ended_by = PARTY_PROXY;
        stream_refuse(stream, REASON_SHUTTING_DOWN);
    }
    while (proxy->lingering.count > 0)
        stop_lingering(oldest(&proxy->lingering));
}
