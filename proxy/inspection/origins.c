#include "proxy/inspection/origins.h"

#include "proxy/core/route.h"
#include "proxy/inspection/http2.h"
#include "proxy/inspection/origin_http1.h"
#include "proxy/inspection/origin_http2.h"
#include "proxy/io/tls_transport.h"

#include <stdlib.h>

#define PLAIN_IDLE_MS 1000 /* it was dialled for one request, which has been refused or waits */
#define KEEP_ALIVE_SECONDS 60

static struct origin *origin_at(struct link *link)
{
    return CONTAINER_OF(link, struct origin, in_destination);
}

static void set_idle(struct origin *origin, bool is_idle)
{
    struct destinations *all = &origin->wire.proxy->destinations;

    all->idle_origin_count = all->idle_origin_count + is_idle - origin->is_idle;
    origin->is_idle = is_idle;
    origin->has_been_idle |= is_idle;
    uv_timer_stop(&origin->timer);
}

static void dispatch_again(struct origin *origin, struct link *list)
{
    for (struct exchange *exchange; (exchange = origin_first(list));) {
        origin_forget(origin, exchange);
        exchange->origin = (struct wire_slot){0};
        exchange->withdraw = NULL;
        origins_dispatch(exchange);
    }
}

/* A host may close an idle connection just as a request comes. RFC 9110, section 9.2.2, says what to repeat.
 */
static bool may_be_repeated(const struct origin *origin, const struct exchange *exchange)
{
    struct slice method = exchange->request.method;

    return origin->has_been_idle && origin->wire.has_read_all && !exchange->outcome.status &&
           (slice_equals(method, "GET") || slice_equals(method, "HEAD") || slice_equals(method, "OPTIONS"));
}

static void free_origin(uv_handle_t *timer)
{
    free(timer);
}

/* A request that it has not sent gets another connection, unless this one never worked. */
static void close_origin(struct origin *origin)
{
    struct wire *wire = &origin->wire;
    struct proxy *proxy = wire->proxy;
    struct refusal refusal =
        wire->fault.reason
            ? wire->fault
            : refusal_of(REASON_BAD_RESPONSE, "the host closed the connection before it was used");

    origin->is_retired = true;
    for (struct exchange *exchange; (exchange = origin_first(&origin->sent));) {
        if (exchange->down.state == BODY_WHOLE)
            origin_release(origin, exchange);
        else if (may_be_repeated(origin, exchange))
            origin_turn_away(origin, exchange, refusal);
        else
            exchange_fail(exchange, refusal, NULL);
    }
    for (struct exchange *exchange; (exchange = origin_first(&origin->unsent));) {
        if (origin->state == ORIGIN_READY)
            origin_turn_away(origin, exchange, refusal);
        else
            exchange_fail(exchange, refusal, NULL);
    }
    dispatch_again(origin, &origin->turned_away);

    if (origin->state == ORIGIN_READY && !wire->fault.reason)
        transport_shutdown(wire->transport, TRANSPORT_FIN);
    transport_close(wire->transport);
    dial_cancel(origin->dial);
    upstream_dial_cancel(origin->upstream_dial);
    http1_reader_free(wire, &origin->http1.reader);
    set_idle(origin, false);
    wire_release(wire);
    list_remove(&origin->in_destination);
    destinations_release(&proxy->destinations, origin->destination);
    proxy->destinations.origin_count--;
    uv_close((uv_handle_t *)&origin->timer, free_origin);
}

static void on_timeout(uv_timer_t *timer)
{
    struct origin *origin = (struct origin *)timer;

    if (origin->state != ORIGIN_READY)
        wire_fail(&origin->wire, REASON_ORIGIN_TIMEOUT, NULL);
    close_origin(origin);
}

/* Requests have queued for it in the hope of HTTP/2. Without that, all but one need a connection of their
 * own. */
static void become_ready(struct origin *origin, bool speaks_http2)
{
    origin->state = ORIGIN_READY;
    uv_timer_stop(&origin->timer);
    transport_keep_alive(origin->wire.transport, KEEP_ALIVE_SECONDS);
    if (speaks_http2) {
        origin_http2_start(origin);
        return;
    }
    origin->destination->lacks_http2 |= origin->offers_http2;
    while (origin->unsent.previous != origin->unsent.next) {
        struct link *last = origin->unsent.previous;

        list_remove(last);
        list_append(origin->turned_away.next, last);
    }
}

static void shake_hands(struct origin *origin)
{
    struct transport *transport = origin->wire.transport;
    enum tls_handshake handshake = tls_transport_shake_hands(transport);

    if (handshake == TLS_HANDSHAKE_DONE) {
        become_ready(origin, tls_contexts_chose_http2(tls_transport_ssl(transport)));
    } else if (handshake == TLS_HANDSHAKE_LACKED_MEMORY) {
        wire_fail(&origin->wire, REASON_OVERLOADED, NULL);
    } else if (handshake == TLS_HANDSHAKE_FAILED) {
        struct refusal refusal = tls_contexts_explain_origin(tls_transport_ssl(transport));

        wire_fail(&origin->wire, refusal.reason, refusal.detail);
    }
}

static void rest(struct origin *origin)
{
    struct destination *destination = origin->destination;

    set_idle(origin, true);
    list_remove(&origin->in_destination);
    list_append(destination->origins.next, &origin->in_destination);
    uv_timer_start(&origin->timer, on_timeout, destination->has_tls ? ORIGINS_IDLE_MS : PLAIN_IDLE_MS, 0);
}

static void take_turn(struct task *task)
{
    struct origin *origin = origin_of(CONTAINER_OF(task, struct wire, task));
    struct wire *wire = &origin->wire;

    if (!wire->fault.reason && origin->state == ORIGIN_SHAKING_HANDS)
        shake_hands(origin);
    if (!wire->fault.reason && origin->state == ORIGIN_READY)
        (wire->http2 ? origin_http2_advance : origin_http1_advance)(origin);
    while (origin->is_retired && origin->state == ORIGIN_READY && origin_first(&origin->unsent))
        origin_turn_away(
            origin, origin_first(&origin->unsent),
            refusal_of(REASON_BAD_RESPONSE, "the host closed the connection before it was used"));
    dispatch_again(origin, &origin->turned_away);

    bool is_unused = origin->exchange_count == 0;
    bool begins_to_rest = is_unused && origin->state == ORIGIN_READY && !origin->is_idle;
    if (wire->fault.reason || (is_unused && origin->is_retired) ||
        (begins_to_rest && wire->proxy->destinations.idle_origin_count == ORIGINS_IDLE_MAX))
        close_origin(origin);
    else if (begins_to_rest)
        rest(origin);
}

static void use_connection(struct origin *origin, struct transport *transport)
{
    struct destination *destination = origin->destination;
    struct proxy *proxy = origin->wire.proxy;

    wire_attach(&origin->wire, transport);
    if (!destination->has_tls) {
        become_ready(origin, false);
        return;
    }

    SSL *ssl =
        tls_contexts_for_origin(proxy->tls, &destination->host, origin->offers_http2, &destination->session);
    struct transport *secured = tls_transport_open(transport, ssl, &proxy->pool, NULL);
    origin->state = ORIGIN_SHAKING_HANDS;
    if (secured)
        wire_attach(&origin->wire, secured);
    else
        wire_fail(&origin->wire, REASON_OVERLOADED, NULL);
}

static void on_dialled(void *owner, const struct dial_outcome *outcome)
{
    struct origin *origin = owner;

    origin->dial = NULL;
    origin->upstream_dial = NULL;
    if (outcome->refusal.reason)
        wire_fail(&origin->wire, outcome->refusal.reason, outcome->refusal.detail);
    else
        use_connection(origin, outcome->transport);
}

/* NULL if there is no room. */
static struct origin *new_origin(struct proxy *proxy, struct destination *destination, bool needs_http1)
{
    struct origin *origin =
        proxy->destinations.origin_count < proxy->active.limit ? malloc(sizeof *origin) : NULL;

    if (!origin)
        return NULL;
    *origin =
        (struct origin){.wire = {.task.run = take_turn, .proxy = proxy},
                        .destination = destination,
                        .offers_http2 = destination->has_tls && !destination->lacks_http2 && !needs_http1};
    list_init(&origin->unsent);
    list_init(&origin->sent);
    list_init(&origin->turned_away);
    list_append(&destination->origins, &origin->in_destination);
    destination->users++;
    proxy->destinations.origin_count++;
    uv_timer_init(&proxy->loop, &origin->timer);
    uv_timer_start(&origin->timer, on_timeout, 1000 * (uint64_t)proxy->policy->limits.connect_timeout, 0);
    return origin;
}

/* To the address that the stream was admitted for, which is checked once more. */
static void dial(struct origin *origin, struct stream *stream)
{
    struct checked_address address;
    struct refusal refusal = route_check_again(stream, &address);
    uint16_t port = origin->destination->port;

    if (!refusal.reason && route_is_for_upstream(stream))
        origin->upstream_dial = upstream_dial_new(stream->proxy, &origin->destination->host, &address,
                                                  stream->route.has_address, port, on_dialled, origin);
    else if (!refusal.reason)
        origin->dial = dial_start(&stream->proxy->dialler, &address, 1, port, on_dialled, origin);

    if (origin->upstream_dial)
        upstream_dial_start(origin->upstream_dial);
    else if (!origin->dial)
        wire_fail(&origin->wire, refusal.reason ? refusal.reason : REASON_OVERLOADED, refusal.detail);
}

static bool has_room(const struct origin *origin, bool needs_http1)
{
    bool may_speak_http2 = origin->state == ORIGIN_READY ? origin->wire.http2 != NULL : origin->offers_http2;

    if (origin->is_retired || origin->wire.fault.reason || (needs_http1 && may_speak_http2))
        return false;
    if (origin->wire.http2)
        return origin->exchange_count < origin_http2_capacity(origin);
    return origin->exchange_count < (may_speak_http2 ? HTTP2_STREAMS_MAX : 1);
}

static struct origin *find_room(struct destination *destination, bool needs_http1)
{
    for (struct link *link = destination->origins.next; link != &destination->origins; link = link->next) {
        if (has_room(origin_at(link), needs_http1))
            return origin_at(link);
    }
    return NULL;
}

void origins_dispatch(struct exchange *exchange)
{
    bool needs_http1 = exchange->request.wants_websocket;
    struct origin *origin = find_room(exchange->destination, needs_http1);

    if (!origin && (origin = new_origin(exchange->stream->proxy, exchange->destination, needs_http1)))
        dial(origin, exchange->stream);
    if (!origin) {
        exchange_fail(exchange, refusal_of(REASON_OVERLOADED, NULL), NULL);
        return;
    }
    if (origin->is_idle)
        set_idle(origin, false);
    origin_take(origin, exchange);
}

static struct destination key_of(const struct stream *stream)
{
    return (struct destination){.host = stream->target.host,
                                .port = stream->target.port,
                                .has_tls = stream->verdict.protocol == PROTOCOL_TLS,
                                .has_address = stream->route.has_address,
                                .address = stream->route.address};
}

bool origins_find_open(struct stream *stream, const struct checked_address *addresses, size_t count)
{
    struct destination key = key_of(stream);

    key.has_address = count > 0;
    for (size_t i = 0; key.has_tls && (i < count || i == 0); i++) {
        if (key.has_address)
            key.address = addresses[i].address;

        struct destination *destination = destinations_find(&stream->proxy->destinations, &key);
        const struct origin *origin = destination ? find_room(destination, false) : NULL;
        if (origin && origin->state != ORIGIN_DIALLING) {
            stream->route.has_address = key.has_address;
            stream->route.address = key.address;
            return true;
        }
    }
    return false;
}

struct destination *origins_join(struct stream *stream)
{
    struct destination key = key_of(stream);
    struct destination *destination = destinations_use(&stream->proxy->destinations, &key);
    bool is_needed = destination && stream->origin && !(key.has_tls && find_room(destination, false));
    struct origin *origin = is_needed ? new_origin(stream->proxy, destination, false) : NULL;

    if (origin)
        use_connection(origin, stream->origin);
    else
        transport_close(stream->origin);
    stream->origin = NULL;
    return destination;
}

/* One that is retired before it has sent its requests passes them on, so none goes by an older route. */
void origins_retire_all(struct proxy *proxy)
{
    struct link *all = &proxy->destinations.all;

    for (struct link *each = all->next; each != all; each = each->next) {
        struct link *origins = &CONTAINER_OF(each, struct destination, in_list)->origins;

        for (struct link *link = origins->next; link != origins; link = link->next) {
            origin_at(link)->is_retired = true;
            wire_wake(&origin_at(link)->wire);
        }
    }
}

void origins_close_all(struct proxy *proxy)
{
    while (proxy->destinations.origin_count > 0) {
        struct link *each = proxy->destinations.all.next;

        while (list_is_empty(&CONTAINER_OF(each, struct destination, in_list)->origins))
            each = each->next;
        close_origin(origin_at(CONTAINER_OF(each, struct destination, in_list)->origins.next));
    }
}
