#include "proxy/core/connection.h"

#include "proxy/core/admission.h"
#include "proxy/core/answer.h"
#include "proxy/core/relay.h"
#include "proxy/log/records.h"

#define LINGER_MS 30000
#define INBOUND_CONNECT_MS 5000 /* the service is next door */
#define KEEP_ALIVE_SECONDS 60

static uint64_t milliseconds(uint32_t seconds)
{
    return 1000 * (uint64_t)seconds;
}

static void join(struct roster *roster, struct connection *conn)
{
    list_append(&roster->members, &conn->in_roster);
    roster->count++;
}

static void leave(struct roster *roster, struct connection *conn)
{
    list_remove(&conn->in_roster);
    roster->count--;
}

static struct connection *oldest(const struct roster *roster)
{
    return CONTAINER_OF(roster->members.next, struct connection, in_roster);
}

static void free_connection(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct connection, timer));
}

static void stop_lingering(struct connection *conn)
{
    leave(&conn->proxy->lingering, conn);
    transport_close(conn->client);
    conn->state = CONNECTION_CLOSED;
    uv_close((uv_handle_t *)&conn->timer, free_connection);
}

/* Closing with bytes unread sends a reset, which can destroy an answer that the client has yet to read. */
static void linger(struct connection *conn)
{
    ssize_t count = conn->client->is_at_end || conn->client->has_failed
                        ? TRANSPORT_END
                        : transport_read(conn->client, NULL, MIB, TRANSPORT_DISCARD);
    if (count > 0)
        transport_yield(conn->client);
    else if (count != TRANSPORT_WAIT)
        stop_lingering(conn);
}

static void start_lingering(struct connection *conn)
{
    struct roster *lingering = &conn->proxy->lingering;

    if (lingering->count == lingering->limit)
        stop_lingering(oldest(lingering));
    leave(&conn->proxy->active, conn);
    join(lingering, conn);
    connection_enter(conn, CONNECTION_LINGERING);
    if (!conn->client->is_at_end && !conn->client->has_failed)
        transport_shutdown(conn->client, TRANSPORT_FIN);
    linger(conn);
}

static void tell_client(struct connection *conn, struct refusal refusal, const struct evidence *evidence)
{
    char text[ANSWER_MAX];
    struct writer answer = WRITER_OVER(text);
    struct request_uuid uuid = request_id_as_uuid(&conn->request);
    struct answer_subject subject = {
        .host = evidence->literal.length > 0 ? evidence->literal : slice_of(connection_host(conn)),
        .port = conn->port,
        .request_id = conn->proxy->shows_uuids ? uuid.text : conn->request.text,
        .omits_body = conn->expectation.is_head,
    };

    if (conn->voice == VOICE_NONE || conn->down.outbox.data || conn->client->has_failed)
        return;
    if (conn->voice == VOICE_TLS)
        answer_in_tls(refusal, &answer);
    else
        answer_in_http(refusal, subject, &answer);
    transport_write(conn->client, writer_result(&answer), TRANSPORT_WITH_FIN);
}

/* A body that ends at the close must not look whole when it was cut short. */
static bool is_cut_without_trace(const struct connection *conn)
{
    return conn->state == CONNECTION_EXCHANGING && conn->voice == VOICE_NONE &&
           conn->down.state != FLOW_FINISHED &&
           (conn->down.body.framing == HTTP_UNTIL_CLOSE || conn->down.strips_chunks);
}

void connection_end(struct connection *conn, struct refusal refusal, const struct evidence *evidence)
{
    static const struct evidence no_evidence;

    if (conn->state >= CONNECTION_LINGERING)
        return;
    if (!evidence)
        evidence = &no_evidence;
    if (conn->is_probe)
        records_probe(conn);
    else if (conn->state < CONNECTION_AUDITING)
        records_deny(conn, refusal, evidence);
    else
        records_close(conn, refusal);
    if (refusal.reason)
        tell_client(conn, refusal, evidence);
    if (is_cut_without_trace(conn))
        transport_shutdown(conn->client, TRANSPORT_RESET);

    approvals_stop_waiting(conn);
    list_remove(&conn->lookup.link);
    list_remove(&conn->audit.link);
    dial_cancel(conn->dial);
    chain_cancel(conn->chain);
    transport_close(conn->origin);
    conn->dial = NULL;
    conn->chain = NULL;
    conn->origin = NULL;
    flow_release(&conn->up);
    flow_release(&conn->down);
    start_lingering(conn);
}

void connection_cut(struct connection *conn, struct refusal refusal)
{
    conn->ended_by = PARTY_PROXY;
    if (conn->origin)
        transport_shutdown(conn->origin, TRANSPORT_RESET);
    if (conn->state == CONNECTION_TUNNELLING)
        transport_shutdown(conn->client, TRANSPORT_RESET);
    connection_end(conn, refusal, NULL);
}

const char *connection_host(const struct connection *conn)
{
    return conn->service ? conn->service->host.text : conn->host.text;
}

static void on_deadline(uv_timer_t *timer);

/*
 * Traffic only notes the time, and the timer looks at it. A connection that lasts gets TCP keep-alives, which
 * hold a quiet one open through NAT and find a peer that has vanished; a short one is spared the calls.
 */
static void check_idleness(struct connection *conn)
{
    uint64_t limit = milliseconds(conn->proxy->policy->limits.idle_timeout);
    uint64_t idle = uv_now(&conn->proxy->loop) - conn->active_at;

    if (idle >= limit) {
        conn->ended_by = PARTY_PROXY;
        connection_end(conn, refusal_of(REASON_IDLE_TIMEOUT, NULL), NULL);
        return;
    }
    transport_keep_alive(conn->client, KEEP_ALIVE_SECONDS);
    transport_keep_alive(conn->origin, KEEP_ALIVE_SECONDS);
    uv_timer_start(&conn->timer, on_deadline, limit - idle, 0);
}

static void on_deadline(uv_timer_t *timer)
{
    struct connection *conn = CONTAINER_OF(timer, struct connection, timer);

    if (conn->published && conn->state == CONNECTION_DIALLING) {
        connection_end(conn, refusal_of(REASON_SERVICE_DOWN, NULL), NULL);
        return;
    }
    switch (conn->state) {
    case CONNECTION_READING_HEAD:
    case CONNECTION_READING_HELLO:
    case CONNECTION_READING_INNER_HEAD:
        connection_end(conn, refusal_of(REASON_CLIENT_TIMEOUT, NULL), NULL);
        break;
    case CONNECTION_WAITING:
        connection_end(conn, refusal_of(REASON_NOT_ALLOWED, NULL), NULL);
        break;
    case CONNECTION_RESOLVING:
        connection_end(conn, refusal_of(REASON_DNS_FAILURE, "the DNS server did not answer"), NULL);
        break;
    case CONNECTION_DIALLING:
        connection_end(conn,
                       refusal_of(REASON_ORIGIN_TIMEOUT,
                                  conn->chain ? "the upstream proxy did not connect in time" : NULL),
                       NULL);
        break;
    case CONNECTION_EXCHANGING:
    case CONNECTION_TUNNELLING:
        check_idleness(conn);
        break;
    case CONNECTION_LINGERING:
        stop_lingering(conn);
        break;
    case CONNECTION_AUDITING: /* the log has a deadline of its own */
    case CONNECTION_CLOSED:
        break;
    }
}

void connection_enter(struct connection *conn, enum connection_state state)
{
    const struct policy_limits *limits = &conn->proxy->policy->limits;
    uint64_t wait = LINGER_MS;

    INVARIANT(state >= conn->state);
    conn->state = state;
    conn->active_at = uv_now(&conn->proxy->loop);
    switch (state) {
    case CONNECTION_READING_HEAD:
    case CONNECTION_READING_HELLO:
    case CONNECTION_READING_INNER_HEAD:
        wait = milliseconds(limits->head_timeout);
        break;
    case CONNECTION_WAITING:
        wait = approvals_timeout_ms(&conn->proxy->approvals);
        break;
    case CONNECTION_RESOLVING:
        wait = conn->published ? INBOUND_CONNECT_MS : milliseconds(limits->connect_timeout);
        break;
    case CONNECTION_EXCHANGING:
    case CONNECTION_TUNNELLING:
        wait = milliseconds(limits->idle_timeout < KEEP_ALIVE_SECONDS ? limits->idle_timeout
                                                                      : KEEP_ALIVE_SECONDS);
        break;
    case CONNECTION_LINGERING:
        break;
    case CONNECTION_DIALLING: /* shares the deadline of resolving */
    case CONNECTION_AUDITING:
    case CONNECTION_CLOSED:
        return;
    }
    uv_timer_start(&conn->timer, on_deadline, wait, 0);
}

void connection_advance(struct connection *conn)
{
    switch (conn->state) {
    case CONNECTION_READING_HEAD:
    case CONNECTION_READING_HELLO:
    case CONNECTION_READING_INNER_HEAD:
        admission_read(conn);
        break;
    case CONNECTION_WAITING: /* a card must not say that a client waits when it may have gone */
        if (conn->client->peer_has_closed || conn->client->has_failed)
            connection_end(conn, refusal_of(REASON_NOT_ALLOWED, NULL), NULL);
        break;
    case CONNECTION_RESOLVING:
    case CONNECTION_DIALLING:
        /* A mere FIN may be a half-close, from a client that still wants its answer. */
        if (conn->client->has_failed)
            connection_end(conn, refusal_of(REASON_CLIENT_CLOSED, "the client left while it waited"), NULL);
        break;
    case CONNECTION_EXCHANGING:
    case CONNECTION_TUNNELLING:
        conn->active_at = uv_now(&conn->proxy->loop);
        relay_advance(conn);
        break;
    case CONNECTION_LINGERING:
        linger(conn);
        break;
    case CONNECTION_AUDITING:
    case CONNECTION_CLOSED:
        break;
    }
}

void connection_on_ready(struct transport *transport)
{
    connection_advance(transport->owner);
}

void connection_accept(struct proxy *proxy, int fd, const struct published_port *published)
{
    struct connection *conn = calloc(1, sizeof *conn);
    struct transport *client = endpoint_open(&proxy->poller, fd, connection_on_ready, conn);
    uint64_t id = ++proxy->accepted;

    if (!conn || !client) {
        records_deny_unread(&proxy->log, id, REASON_OVERLOADED);
        transport_close(client);
        free(conn);
        return;
    }
    conn->proxy = proxy;
    conn->id = id;
    conn->client = client;
    conn->published = published;
    conn->grant = DECISION_NONE;
    conn->port = published ? ntohs(published->service.ipv4.sin_port) : 0;
    conn->up = (struct flow){.pool = &proxy->pool, .source = client};
    conn->down = (struct flow){.pool = &proxy->pool, .sink = client};
    conn->opened_at = uv_now(&proxy->loop);
    uv_timer_init(&proxy->loop, &conn->timer);
    join(&proxy->active, conn);
    connection_enter(conn, CONNECTION_READING_HEAD);
    if (proxy->active.count > proxy->active.limit)
        connection_end(conn, refusal_of(REASON_OVERLOADED, NULL), NULL);
}

void connection_close_granted(struct proxy *proxy, const struct request_id *grant)
{
    for (struct link *link = proxy->active.members.next; link != &proxy->active.members;) {
        struct connection *conn = CONTAINER_OF(link, struct connection, in_roster);
        link = link->next;
        if (conn->grant == DECISION_NONE || (grant && !request_id_equals(&conn->request, grant)))
            continue;
        conn->grant = DECISION_NONE;
        if (!conn->rule && !conn->service) /* a reload may have brought one */
            connection_cut(conn, refusal_of(REASON_REVOKED, NULL));
    }
}

void connection_freeze_all(struct proxy *proxy)
{
    proxy->is_frozen = true;
    while (proxy->active.count > 0)
        connection_cut(oldest(&proxy->active), refusal_of(REASON_FROZEN, NULL));
}

void connection_close_all(struct proxy *proxy)
{
    while (proxy->active.count > 0) {
        struct connection *conn = oldest(&proxy->active);
        conn->ended_by = PARTY_PROXY;
        connection_end(conn, refusal_of(REASON_SHUTTING_DOWN, NULL), NULL);
    }
    while (proxy->lingering.count > 0)
        stop_lingering(oldest(&proxy->lingering));
}
