#include "proxy/core/relay.h"

#include "http/response.h"

static const struct http_body whole_stream = {.framing = HTTP_UNTIL_CLOSE};

static void end(struct connection *conn, enum party party, struct refusal refusal)
{
    conn->ended_by = party;
    connection_end(conn, refusal, NULL);
}

/* Pumps a flow of a tunnel. Its end goes on as a FIN, and the other direction carries on. */
static void pump_tunnel(struct connection *conn, struct flow *flow, const struct flow *other)
{
    if (flow_has_ended(flow))
        return;
    flow_pump(flow);
    if (!flow_has_ended(flow) || flow_has_ended(other) || relay_flow_fault(flow).reason)
        return;
    const struct transport *first = flow->state == FLOW_SINK_BROKE ? flow->sink : flow->source;
    conn->ended_by = first == conn->client ? PARTY_CLIENT : PARTY_ORIGIN;
    if (flow->state == FLOW_FINISHED)
        transport_shutdown(flow->sink, TRANSPORT_FIN);
}

static void advance_tunnel(struct connection *conn)
{
    pump_tunnel(conn, &conn->up, &conn->down);
    pump_tunnel(conn, &conn->down, &conn->up);
    if (conn->down.state == FLOW_SOURCE_BROKE)
        pump_tunnel(conn, &conn->up, &conn->down); /* its sink is gone, and no event will say so again */
    struct refusal fault = relay_flow_fault(conn->down.state == FLOW_NO_ROOM ? &conn->down : &conn->up);
    if (fault.reason)
        connection_cut(conn, fault);
    else if (flow_has_ended(&conn->up) && flow_has_ended(&conn->down))
        connection_end(conn, NO_REFUSAL, NULL);
}

static void start_tunnel(struct connection *conn)
{
    flow_open(&conn->up, whole_stream);
    flow_open(&conn->down, whole_stream);
    if (flow_has_ended(&conn->up) || flow_has_ended(&conn->down)) {
        end(conn, PARTY_PROXY, refusal_of(REASON_OVERLOADED, NULL));
        return;
    }
    conn->voice = VOICE_NONE;
    connection_enter(conn, CONNECTION_TUNNELLING);
    advance_tunnel(conn);
}

/* Passes on one response head, if the inbox holds a whole one. */
static struct refusal take_response_head(struct connection *conn, bool *was_whole)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer ours = WRITER_OVER(text);
    struct http_response response;
    struct slice head;
    struct refusal scanned = http_scan_head(&conn->head_scan, pool_bytes(&conn->down.inbox), &head);

    *was_whole = head.length > 0;
    if (!*was_whole)
        return scanned.reason ? refusal_of(REASON_BAD_RESPONSE, reason_cause(scanned)) : NO_REFUSAL;
    struct refusal refusal = http_response_parse(head, conn->expectation, &response);
    if (refusal.reason)
        return refusal;
    http_response_write(&response, conn->expectation, &ours);
    if (ours.failed || !flow_replace(&conn->down, conn->head_scan.scanned, writer_result(&ours)))
        return refusal_of(REASON_OVERLOADED, NULL);
    conn->head_scan = (struct http_scan){0};

    if (response.kind == HTTP_WEBSOCKET) {
        start_tunnel(conn);
    } else if (response.kind == HTTP_FINAL) {
        conn->origin_wants_body = response.status < 300;
        conn->down.strips_chunks = conn->expectation.is_1_0 && response.body.framing == HTTP_CHUNKED;
        flow_open(&conn->down, response.body);
        if (flow_has_ended(&conn->down))
            flow_release(&conn->down); /* none of it has been sent, so a refusal can take its place */
        else
            conn->voice = VOICE_NONE;
    }
    return NO_REFUSAL;
}

static struct refusal gather_response_head(struct connection *conn, bool *has_more)
{
    enum flow_gathered gathered = flow_gather(&conn->down, HTTP_HEAD_MAX);

    *has_more = gathered == GATHERED_MORE;
    if (gathered == GATHERED_END)
        return refusal_of(REASON_BAD_RESPONSE, "the host closed the connection without an answer");
    return gathered == GATHERED_NO_ROOM ? refusal_of(REASON_OVERLOADED, NULL) : NO_REFUSAL;
}

/* One step for each call, since an origin can send interim responses without end. */
static struct refusal await_response(struct connection *conn)
{
    bool has_moved;

    flow_pump(&conn->down);
    if (conn->down.outbox.data || flow_has_ended(&conn->down))
        return NO_REFUSAL;
    struct refusal refusal = take_response_head(conn, &has_moved);
    if (!refusal.reason && !has_moved) {
        refusal = gather_response_head(conn, &has_moved);
        if (has_moved)
            refusal = take_response_head(conn, &(bool){false});
    }
    if (!refusal.reason && has_moved && conn->state == CONNECTION_EXCHANGING && conn->down.state == FLOW_HELD)
        transport_yield(conn->origin);
    return refusal;
}

struct refusal relay_flow_fault(const struct flow *flow)
{
    if (flow->state == FLOW_MALFORMED)
        return refusal_of(REASON_BAD_REQUEST, "the chunked body is malformed");
    if (flow->state == FLOW_OVER_LIMIT)
        return refusal_of(REASON_UPLOAD_LIMIT, NULL);
    return flow->state == FLOW_NO_ROOM ? refusal_of(REASON_OVERLOADED, NULL) : NO_REFUSAL;
}

/*
 * An origin that stops reading may have answered, so its side goes on. So does a client that gives up its
 * upload: the origin gets the FIN. A FIN after a whole request is kept back, as many servers would hang up.
 */
static struct refusal pump_upload(struct connection *conn)
{
    if (flow_has_ended(&conn->up))
        return NO_REFUSAL;
    flow_pump(&conn->up);
    if (conn->up.state == FLOW_SOURCE_BROKE)
        transport_shutdown(conn->origin, TRANSPORT_FIN);
    return relay_flow_fault(&conn->up);
}

static void settle_exchange(struct connection *conn)
{
    switch (conn->down.state) {
    case FLOW_HELD:
    case FLOW_OPEN:
        break;
    case FLOW_FINISHED:
        /* RFC 9112, section 9.5: only an error says that the rest of the body is not wanted. */
        if (flow_has_ended(&conn->up) || !conn->origin_wants_body || conn->origin->peer_has_closed)
            end(conn, PARTY_ORIGIN, NO_REFUSAL);
        break;
    case FLOW_SINK_BROKE:
        end(conn, PARTY_CLIENT, NO_REFUSAL);
        break;
    case FLOW_SOURCE_BROKE:
        end(conn, PARTY_ORIGIN, refusal_of(REASON_BAD_RESPONSE, "the response was cut short"));
        break;
    case FLOW_MALFORMED:
        end(conn, PARTY_PROXY, refusal_of(REASON_BAD_RESPONSE, "the chunked body is malformed"));
        break;
    case FLOW_NO_ROOM:
    case FLOW_OVER_LIMIT: /* which only an upload can be */
        end(conn, PARTY_PROXY, refusal_of(REASON_OVERLOADED, NULL));
        break;
    }
}

static void advance_exchange(struct connection *conn)
{
    struct refusal refusal = pump_upload(conn);

    if (!refusal.reason && conn->down.state == FLOW_HELD)
        refusal = await_response(conn);
    if (refusal.reason == REASON_BAD_RESPONSE && conn->up.state == FLOW_SOURCE_BROKE) {
        end(conn, PARTY_CLIENT, refusal_of(REASON_CLIENT_CLOSED, NULL));
        return;
    }
    if (refusal.reason) {
        end(conn, conn->origin->is_at_end ? PARTY_ORIGIN : PARTY_PROXY, refusal);
        return;
    }
    if (conn->state != CONNECTION_EXCHANGING)
        return;
    if (conn->down.state == FLOW_OPEN)
        flow_pump(&conn->down);
    settle_exchange(conn);
}

void relay_start(struct connection *conn)
{
    conn->up.sink = conn->down.source = conn->origin;
    if (conn->published || conn->protocol != PROTOCOL_HTTP) {
        start_tunnel(conn);
        return;
    }
    conn->head_scan = (struct http_scan){0};
    connection_enter(conn, CONNECTION_EXCHANGING);
    advance_exchange(conn);
}

void relay_advance(struct connection *conn)
{
    if (conn->state == CONNECTION_TUNNELLING)
        advance_tunnel(conn);
    else
        advance_exchange(conn);
}
