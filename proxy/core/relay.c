#include "proxy/core/relay.h"

#include "http/response.h"

#define KEEP_ALIVE_SECONDS 60

/* A reset waits for the bytes before it, but not for a reader that has taken none of them for this long. */
#define RESET_PATIENCE_MS 30000
#define RESET_TICK_MS 100

static const struct http_body until_close = {.framing = HTTP_UNTIL_CLOSE};

static void end(struct stream *stream, enum party party, struct refusal refusal)
{
    stream->ended_by = party;
    stream_end(stream, refusal, NULL);
}

/*
 * Traffic only notes the time, and the timer looks at it. A stream that lasts gets TCP keep-alives, which
 * hold a quiet one open through NAT and find a peer that has vanished; a short one is spared the calls.
 */
static void check_idleness(struct stream *stream)
{
    uint64_t limit = 1000 * (uint64_t)stream->proxy->policy->limits.idle_timeout;
    uint64_t idle = uv_now(&stream->proxy->loop) - stream->active_at;

    if (idle >= limit) {
        end(stream, PARTY_PROXY, refusal_of(REASON_IDLE_TIMEOUT, NULL));
        return;
    }
    transport_keep_alive(stream->client, KEEP_ALIVE_SECONDS);
    transport_keep_alive(stream->origin, KEEP_ALIVE_SECONDS);
    stream_set_timeout(stream, limit - idle);
}

static void enter(struct stream *stream, const struct stream_step *step)
{
    uint64_t seconds = stream->proxy->policy->limits.idle_timeout;

    stream_enter(stream, step);
    stream_set_timeout(stream, 1000 * (seconds < KEEP_ALIVE_SECONDS ? seconds : KEEP_ALIVE_SECONDS));
    stream_advance(stream);
}

/* Pumps a flow of a tunnel. Its end goes on as a FIN, and the other direction carries on. */
static void pump_tunnel(struct stream *stream, struct flow *flow, const struct flow *other)
{
    if (flow_has_ended(flow))
        return;
    flow_pump(flow);
    if (!flow_has_ended(flow) || flow_has_ended(other) || relay_flow_fault(flow).reason)
        return;
    const struct transport *first = flow->state == FLOW_SINK_BROKE ? flow->sink : flow->source;
    stream->ended_by = first == stream->client ? PARTY_CLIENT : PARTY_ORIGIN;
    if (flow->state == FLOW_FINISHED)
        transport_shutdown(flow->sink, TRANSPORT_FIN);
}

static bool failed_after_its_end(const struct flow *flow)
{
    return flow->source->has_failed && flow->state == FLOW_FINISHED;
}

/* A side that has closed resets whatever still reaches it, such as TLS's last alert. That is no fault. */
static void end_with_reset(struct stream *stream, const struct flow *last)
{
    if (failed_after_its_end(&stream->up) || failed_after_its_end(&stream->down)) {
        stream_reset(stream, NO_REFUSAL);
        return;
    }
    if (!last->sink->has_failed)
        stream->ended_by = last->source == stream->client ? PARTY_CLIENT : PARTY_ORIGIN;
    stream_reset(stream, refusal_of(REASON_CONNECTION_RESET, NULL));
}

/* One side has failed. The other gets what that side had sent, and then the reset, as without a proxy. */
static void pass_on_reset(struct stream *stream)
{
    struct flow *last = stream->client->has_failed ? &stream->up : &stream->down;
    uint64_t now = uv_now(&stream->proxy->loop);

    pump_tunnel(stream, last, last == &stream->up ? &stream->down : &stream->up);
    size_t unsent = last->sink->has_failed ? 0 : transport_unsent(last->sink);
    if (!stream->reset.deadline || last->bytes_written - unsent != stream->reset.sent) {
        stream->reset.sent = last->bytes_written - unsent;
        stream->reset.deadline = now + RESET_PATIENCE_MS;
    }
    if (relay_flow_fault(last).reason) {
        stream_cut(stream, relay_flow_fault(last));
    } else if ((flow_has_ended(last) && unsent == 0) || now >= stream->reset.deadline) {
        end_with_reset(stream, last);
    } else {
        /* It may not read until it has written all. No event says that the unsent bytes have left. */
        if (transport_read(last->sink, NULL, MIB, TRANSPORT_DISCARD) > 0)
            transport_yield(last->sink);
        stream_set_timeout(stream, RESET_TICK_MS);
    }
}

/* An origin that writes to a client that has closed gets its reset from the kernel, once we close too. */
static bool is_over(const struct stream *stream)
{
    return (stream->up.state == FLOW_FINISHED && stream->down.state == FLOW_FINISHED) ||
           failed_after_its_end(&stream->up) ||
           (failed_after_its_end(&stream->down) && stream->client->peer_has_closed);
}

static void advance_tunnel(struct stream *stream)
{
    static const struct stream_step resetting = {
        .state = STREAM_TUNNELLING, .on_ready = pass_on_reset, .on_timeout = pass_on_reset};

    pump_tunnel(stream, &stream->up, &stream->down);
    pump_tunnel(stream, &stream->down, &stream->up);
    struct refusal fault = relay_flow_fault(stream->down.state == FLOW_NO_ROOM ? &stream->down : &stream->up);
    if (fault.reason) {
        stream_cut(stream, fault);
    } else if (is_over(stream)) {
        stream_end(stream, NO_REFUSAL, NULL);
    } else if (stream->client->has_failed || stream->origin->has_failed) {
        stream_enter(stream, &resetting);
        pass_on_reset(stream);
    }
}

static void start_tunnel(struct stream *stream)
{
    static const struct stream_step tunnelling = {
        .state = STREAM_TUNNELLING, .on_ready = advance_tunnel, .on_timeout = check_idleness};

    flow_open(&stream->up, until_close);
    flow_open(&stream->down, until_close);
    if (flow_has_ended(&stream->up) || flow_has_ended(&stream->down)) {
        end(stream, PARTY_PROXY, refusal_of(REASON_OVERLOADED, NULL));
        return;
    }
    stream->error_format = ERROR_FORMAT_NONE;
    enter(stream, &tunnelling);
}

/* Passes on one response head, if the inbox holds a whole one. */
static struct refusal take_response_head(struct stream *stream, bool *was_whole)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer ours = WRITER_OVER(text);
    struct http_response response;
    struct slice head;
    struct refusal scanned = http_scan_head(&stream->head_scan, pool_bytes(&stream->down.inbox), &head);

    *was_whole = head.length > 0;
    if (!*was_whole)
        return scanned.reason ? refusal_of(REASON_BAD_RESPONSE, reason_cause(scanned)) : NO_REFUSAL;
    struct refusal refusal = http_response_parse(head, stream->target.expectation, &response);
    if (refusal.reason)
        return refusal;
    http_response_write(&response, stream->target.expectation, &ours);
    if (ours.failed || !flow_replace(&stream->down, stream->head_scan.scanned, writer_result(&ours)))
        return refusal_of(REASON_OVERLOADED, NULL);
    stream->head_scan = (struct http_scan){0};

    if (response.kind == HTTP_WEBSOCKET) {
        start_tunnel(stream);
    } else if (response.kind == HTTP_FINAL) {
        stream->origin_wants_body = response.status < 300;
        stream->down.strips_chunks =
            stream->target.expectation.is_1_0 && response.body.framing == HTTP_CHUNKED;
        flow_open(&stream->down, response.body);
        if (flow_has_ended(&stream->down))
            flow_release(&stream->down); /* none of it has been sent, so a refusal can take its place */
        else
            stream->error_format = ERROR_FORMAT_NONE;
    }
    return NO_REFUSAL;
}

static struct refusal gather_response_head(struct stream *stream, bool *has_more)
{
    enum flow_gathered gathered = flow_gather(&stream->down, HTTP_HEAD_MAX);

    *has_more = gathered == GATHERED_MORE;
    if (gathered == GATHERED_END)
        return refusal_of(REASON_BAD_RESPONSE, "the host closed the connection without an answer");
    return gathered == GATHERED_NO_ROOM ? refusal_of(REASON_OVERLOADED, NULL) : NO_REFUSAL;
}

/* One step for each call, since an origin can send interim responses without end. */
static struct refusal await_response(struct stream *stream)
{
    bool has_moved;

    flow_pump(&stream->down);
    if (stream->down.outbox.data || flow_has_ended(&stream->down))
        return NO_REFUSAL;
    struct refusal refusal = take_response_head(stream, &has_moved);
    if (!refusal.reason && !has_moved) {
        refusal = gather_response_head(stream, &has_moved);
        if (has_moved)
            refusal = take_response_head(stream, &(bool){false});
    }
    if (!refusal.reason && has_moved && stream->step->state == STREAM_EXCHANGING &&
        stream->down.state == FLOW_HELD)
        transport_yield(stream->origin);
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
static struct refusal pump_upload(struct stream *stream)
{
    if (flow_has_ended(&stream->up))
        return NO_REFUSAL;
    flow_pump(&stream->up);
    if (stream->up.state == FLOW_SOURCE_BROKE)
        transport_shutdown(stream->origin, TRANSPORT_FIN);
    return relay_flow_fault(&stream->up);
}

static void settle_exchange(struct stream *stream)
{
    switch (stream->down.state) {
    case FLOW_HELD:
    case FLOW_OPEN:
        break;
    case FLOW_FINISHED:
        /* RFC 9112, section 9.5: only an error says that the rest of the body is not wanted. */
        if (flow_has_ended(&stream->up) || !stream->origin_wants_body || stream->origin->peer_has_closed)
            end(stream, PARTY_ORIGIN, NO_REFUSAL);
        break;
    case FLOW_SINK_BROKE:
        end(stream, PARTY_CLIENT, NO_REFUSAL);
        break;
    case FLOW_SOURCE_BROKE:
        end(stream, PARTY_ORIGIN, refusal_of(REASON_BAD_RESPONSE, "the response was cut short"));
        break;
    case FLOW_MALFORMED:
        end(stream, PARTY_PROXY, refusal_of(REASON_BAD_RESPONSE, "the chunked body is malformed"));
        break;
    case FLOW_NO_ROOM:
    case FLOW_OVER_LIMIT: /* which only an upload can be */
        end(stream, PARTY_PROXY, refusal_of(REASON_OVERLOADED, NULL));
        break;
    }
}

static void advance_exchange(struct stream *stream)
{
    struct refusal refusal = pump_upload(stream);

    if (!refusal.reason && stream->down.state == FLOW_HELD)
        refusal = await_response(stream);
    if (refusal.reason == REASON_BAD_RESPONSE && stream->up.state == FLOW_SOURCE_BROKE) {
        end(stream, PARTY_CLIENT, refusal_of(REASON_CLIENT_CLOSED, NULL));
        return;
    }
    if (refusal.reason) {
        end(stream, stream->origin->is_at_end ? PARTY_ORIGIN : PARTY_PROXY, refusal);
        return;
    }
    if (stream->step->state != STREAM_EXCHANGING)
        return;
    if (stream->down.state == FLOW_OPEN)
        flow_pump(&stream->down);
    settle_exchange(stream);
}

struct refusal relay_stage_request(struct stream *stream, const struct http_request *request,
                                   const char *host, uint16_t port)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer head = WRITER_OVER(text);

    http_request_write(request, host, port, &head);
    if (head.failed)
        return refusal_of(REASON_HEAD_TOO_LARGE, NULL);
    if (!flow_replace(&stream->up, stream->head_scan.scanned, writer_result(&head)))
        return refusal_of(REASON_OVERLOADED, NULL);
    flow_open(&stream->up, request->body);
    return relay_flow_fault(&stream->up);
}

void relay_start(struct stream *stream)
{
    static const struct stream_step exchanging = {
        .state = STREAM_EXCHANGING, .on_ready = advance_exchange, .on_timeout = check_idleness};

    stream->up.sink = stream->origin;
    stream->down.source = stream->origin;
    if (stream->verdict.protocol != PROTOCOL_HTTP) {
        start_tunnel(stream);
        return;
    }
    stream->head_scan = (struct http_scan){0};
    enter(stream, &exchanging);
}
