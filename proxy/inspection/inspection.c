#include "proxy/inspection/inspection.h"

#include "proxy/inspection/client_http1.h"
#include "proxy/inspection/client_http2.h"
#include "proxy/inspection/origins.h"
#include "proxy/inspection/screening.h"
#include "proxy/io/tls_transport.h"

#include <openssl/err.h>
#include <stdlib.h>

/* A client that checks the certificate after the handshake leaves within this time. */
#define DISTRUST_MS 1000

static uint64_t now_of(const struct client *client)
{
    return uv_now(&client->wire.proxy->loop);
}

static struct exchange *exchange_at(struct link *link)
{
    return CONTAINER_OF(link, struct exchange, in_client);
}

static void on_reload(struct stream *stream)
{
    struct link *all = &stream->inspected->exchanges;

    for (struct link *link = all->next, *next; link != all; link = next) {
        next = link->next;
        screening_again(exchange_at(link));
    }
}

static void on_revoked(struct stream *stream, const struct request_id *grant)
{
    struct link *all = &stream->inspected->exchanges;

    for (struct link *link = all->next, *next; link != all; link = next) {
        next = link->next;
        screening_revoke(exchange_at(link), grant);
    }
}

static void on_end(struct stream *stream, struct refusal refusal)
{
    struct client *client = stream->inspected;
    struct wire *wire = &client->wire;

    while (!list_is_empty(&client->exchanges))
        exchange_finish(exchange_at(client->exchanges.next),
                        refusal.reason ? refusal : refusal_of(REASON_CLIENT_CLOSED, NULL));
    if (wire->transport && wire->transport != stream->client)
        tls_transport_detach(wire->transport);
    http1_reader_free(wire, &client->http1.reader);
    wire_release(wire);
    if (client->destination)
        destinations_release(&stream->proxy->destinations, client->destination);
    free(client);
    stream->inspected = NULL;
}

static void end(struct client *client, enum party party, struct refusal refusal)
{
    client->stream->ended_by = party;
    if (client->must_reset || (refusal.reason && !list_is_empty(&client->exchanges)))
        stream_reset(client->stream, refusal);
    else
        stream_end(client->stream, refusal, NULL);
}

/* Spare connections end unused too, but those belong to a client that is sending requests on others. */
static struct refusal explain_silent_leaving(const struct client *client, struct refusal suspected)
{
    bool is_trusted =
        client->destination->trusted_at && now_of(client) - client->destination->trusted_at < DISTRUST_MS;

    return is_trusted ? refusal_of(REASON_CLIENT_CLOSED, NULL) : suspected;
}

static void shake_hands(struct client *client)
{
    struct transport *transport = client->wire.transport;
    enum tls_handshake handshake = tls_transport_shake_hands(transport);

    if (handshake == TLS_HANDSHAKE_FAILED) {
        bool has_only_left =
            ERR_peek_error() == 0 || ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
        struct refusal refusal = tls_contexts_explain_client(tls_transport_ssl(transport));

        client->wire.fault = has_only_left ? explain_silent_leaving(client, refusal) : refusal;
    } else if (handshake == TLS_HANDSHAKE_LACKED_MEMORY) {
        wire_fail(&client->wire, REASON_OVERLOADED, NULL);
    } else if (handshake == TLS_HANDSHAKE_DONE) {
        client->is_shaking_hands = false;
        client->shook_hands_at = now_of(client);
        if (tls_contexts_chose_http2(tls_transport_ssl(transport)))
            client_http2_start(client);
    }
}

static void let_go_of_exchanges(struct client *client)
{
    for (struct link *link = client->exchanges.next, *next; link != &client->exchanges; link = next) {
        next = link->next;
        if (!exchange_at(link)->has_client_left)
            exchange_leave_client(exchange_at(link));
    }
}

static void end_in_order(struct client *client)
{
    struct wire *wire = &client->wire;
    bool has_left = wire->has_read_all || client->is_gone;
    struct refusal refusal = NO_REFUSAL;

    if (has_left && !client->has_spoken && client->destination->has_tls &&
        now_of(client) - client->shook_hands_at < DISTRUST_MS)
        refusal = explain_silent_leaving(
            client, refusal_of(REASON_CLIENT_DISTRUST, "the client left as soon as it had seen the sandbox's "
                                                       "own certificate, so it probably does not trust it"));
    if (!has_left && !client->must_reset && client->destination->has_tls)
        transport_shutdown(wire->transport, TRANSPORT_FIN);
    end(client, has_left ? PARTY_CLIENT : PARTY_PROXY, refusal);
}

static void set_deadline(struct client *client, bool owes_head)
{
    const struct policy_limits *limits = &client->wire.proxy->policy->limits;

    client->owes_head = owes_head;
    stream_set_timeout(client->stream,
                       1000 * (uint64_t)(owes_head ? limits->head_timeout : limits->idle_timeout));
}

static void take_turn(struct task *task)
{
    struct client *client = client_of(CONTAINER_OF(task, struct wire, task));
    struct wire *wire = &client->wire;

    if (!wire->fault.reason && client->is_shaking_hands)
        shake_hands(client);
    if (!wire->fault.reason && !client->is_shaking_hands && !client->is_gone)
        (wire->http2 ? client_http2_advance : client_http1_advance)(client);
    if (wire->fault.reason) {
        end(client, client->is_shaking_hands ? PARTY_CLIENT : PARTY_PROXY, wire->fault);
        return;
    }

    client->stream->active_at = now_of(client);
    client->is_gone |=
        (wire->transport->has_failed && !client->is_shaking_hands) ||
        (wire->http2 && client->is_closing && !wire->outbox.data && wire->transport->is_writable);
    if (client->is_gone)
        let_go_of_exchanges(client);
    if (list_is_empty(&client->exchanges) && (client->is_gone || (client->is_closing && wire_flush(wire)))) {
        end_in_order(client);
        return;
    }

    bool is_in_a_head = !wire->http2 && !client->http1.exchange && wire->inbox.data && wire_has_room(wire) &&
                        !client->is_closing;
    if (client->owes_head != (client->is_shaking_hands || is_in_a_head))
        set_deadline(client, !client->owes_head);
}

/* Traffic only notes the time. A connection that merely rests is closed without a fault. */
static void on_timeout(struct stream *stream)
{
    struct client *client = stream->inspected;
    uint64_t limit = 1000 * (uint64_t)stream->proxy->policy->limits.idle_timeout;
    uint64_t idle = now_of(client) - stream->active_at;

    if (client->owes_head)
        end(client, PARTY_PROXY, refusal_of(REASON_CLIENT_TIMEOUT, NULL));
    else if (idle < limit)
        stream_set_timeout(stream, limit - idle);
    else
        end(client, PARTY_PROXY,
            refusal_of(list_is_empty(&client->exchanges) ? REASON_NONE : REASON_IDLE_TIMEOUT, NULL));
}

static void on_plain_ready(struct stream *stream)
{
    wire_wake(&stream->inspected->wire);
}

static bool open_tls(struct client *client)
{
    struct stream *stream = client->stream;
    SSL *ssl = tls_contexts_for_client(stream->proxy->tls, &stream->target.host);
    struct transport *secured =
        tls_transport_open(stream->client, ssl, &stream->proxy->pool, &stream->up.inbox);

    if (secured)
        wire_attach(&client->wire, secured);
    client->is_shaking_hands = true;
    return secured != NULL;
}

void inspection_start(struct stream *stream)
{
    static const struct stream_step inspecting = {.state = STREAM_INSPECTING,
                                                  .on_ready = on_plain_ready,
                                                  .on_timeout = on_timeout,
                                                  .on_reload = on_reload,
                                                  .on_revoked = on_revoked,
                                                  .on_end = on_end};
    struct pool *pool = &stream->proxy->pool;

    /* The last quarter of the memory is for the connections that are open already. */
    struct client *client = pool_in_use(pool) < pool->limit / 4 * 3 ? calloc(1, sizeof *client) : NULL;
    if (!client) {
        stream_refuse(stream, REASON_OVERLOADED);
        return;
    }
    client->wire = (struct wire){.task.run = take_turn, .proxy = stream->proxy};
    client->stream = stream;
    list_init(&client->exchanges);
    stream->inspected = client;
    stream_enter(stream, &inspecting);

    client->destination = origins_join(stream);
    if (!client->destination || (client->destination->has_tls && !open_tls(client))) {
        stream_refuse(stream, REASON_OVERLOADED);
        return;
    }
    if (!client->destination->has_tls) {
        client->wire.transport = stream->client;
        client->wire.inbox = stream->up.inbox;
        stream->up.inbox = (struct buffer){0};
        wire_wake(&client->wire);
    }
    stream->error_format = ERROR_FORMAT_NONE;
    set_deadline(client, client->is_shaking_hands);
}
