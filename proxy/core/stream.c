#include "proxy/core/stream.h"

#include "proxy/core/answer.h"

void stream_start(struct stream *stream)
{
    stream->up = (struct flow){.pool = &stream->proxy->pool, .source = stream->client};
    stream->down = (struct flow){.pool = &stream->proxy->pool, .sink = stream->client};
    stream->target.port = stream->frontend->port;
    stream->verdict.grant = DECISION_NONE;
    stream->error_format = stream->frontend->is_silent ? ERROR_FORMAT_NONE : ERROR_FORMAT_HTTP;
    stream->opened_at = uv_now(&stream->proxy->loop);
    if (!stream->frontend->numbers_later)
        stream_number(stream);
    stream_enter(stream, stream->frontend->first_step);
}

void stream_number(struct stream *stream)
{
    if (!stream->connection_id)
        stream->connection_id = ++stream->proxy->accepted;
}

void stream_enter(struct stream *stream, const struct stream_step *step)
{
    INVARIANT(!stream->step || step->state >= stream->step->state);
    stream->step = step;
    if (step->on_input)
        stream_set_timeout(stream, 1000 * (uint64_t)stream->proxy->policy->limits.head_timeout);
}

void stream_set_timeout(struct stream *stream, uint64_t ms)
{
    stream->owner->set_timeout(stream, ms);
}

void stream_time_out(struct stream *stream)
{
    if (stream->step->on_input)
        stream_refuse(stream, REASON_CLIENT_TIMEOUT);
    else if (stream->step->on_timeout)
        stream->step->on_timeout(stream);
    else if (stream->step->timeout.reason)
        stream_end(stream, stream->step->timeout, NULL);
}

/* Returns whether the inbox has grown. */
static bool gather(struct stream *stream)
{
    enum flow_gathered gathered = flow_gather(&stream->up, HTTP_HEAD_MAX);

    if (gathered == GATHERED_END)
        stream_refuse(stream, REASON_CLIENT_CLOSED);
    else if (gathered == GATHERED_NO_ROOM)
        stream_refuse(stream, REASON_OVERLOADED);
    else if (gathered == GATHERED_NOTHING && stream->origin && stream->origin->peer_has_closed)
        stream_end(stream,
                   refusal_of(REASON_CONNECT_FAILURE, "the host closed the connection before it was used"),
                   NULL);
    return gathered == GATHERED_MORE;
}

void stream_advance(struct stream *stream)
{
    const struct stream_step *step = stream->step;

    stream->active_at = uv_now(&stream->proxy->loop);
    if (step->on_input) {
        /* The check comes first: a client need not wait for the 200, so the inbox may hold it all already. */
        do {
            step->on_input(stream);
        } while (stream->step == step && gather(stream));
    } else if (step->on_ready) {
        step->on_ready(stream);
    }
}

struct slice stream_take_head(struct stream *stream)
{
    struct slice head;
    struct refusal refusal = http_scan_head(&stream->head_scan, pool_bytes(&stream->up.inbox), &head);

    if (refusal.reason)
        stream_end(stream, refusal, NULL);
    return head;
}

struct evidence stream_set_target(struct stream *stream, const struct target *target)
{
    struct evidence evidence = {0};

    stream->target.host = target->host;
    stream->target.port = target->port;
    if (target->is_literal)
        evidence.literal = target->written;
    else if (target->host.length == 0)
        evidence.malformed = target->written;
    return evidence;
}

const char *stream_host(const struct stream *stream)
{
    return stream->verdict.service ? stream->verdict.service->host.text : stream->target.host.text;
}

static void on_origin_ready(struct transport *origin)
{
    stream_advance(origin->owner);
}

void stream_attach_origin(struct stream *stream, struct transport *origin)
{
    stream->origin = origin;
    origin->on_ready = on_origin_ready;
    origin->owner = stream;
}

static struct records_subject subject_of(const struct stream *stream, struct slice host)
{
    return (struct records_subject){
        .event = stream->frontend->event,
        .connection_id = stream->connection_id,
        .host = host,
        .target = &stream->target,
        .verdict = &stream->verdict,
        .route = &stream->route,
    };
}

struct records_subject stream_subject(const struct stream *stream)
{
    return subject_of(stream, slice_of(stream_host(stream)));
}

bool stream_record_allow(struct stream *stream)
{
    if (!records_allow(&stream->proxy->log, stream_subject(stream)))
        return false;
    if (stream->frontend->is_in_metrics)
        stream->proxy->counts.by_reason[REASON_NONE]++;
    if (stream->verdict.would_deny)
        stream->proxy->counts.would_deny++;
    return true;
}

static void record_end(struct stream *stream, struct slice host, struct refusal refusal,
                       const struct evidence *evidence)
{
    struct proxy *proxy = stream->proxy;
    struct records_totals totals = {
        .bytes_up = stream->up.bytes_written,
        .bytes_down = stream->down.bytes_written,
        .duration_ms = uv_now(&proxy->loop) - stream->opened_at,
        .ended_by = stream->ended_by,
    };
    bool was_allowed = stream->step->state >= STREAM_AUDITING;

    stream_number(stream);
    if (was_allowed)
        records_close(&proxy->log, subject_of(stream, host), refusal, totals);
    else
        records_deny(&proxy->log, subject_of(stream, host), refusal, evidence);
    if (!stream->frontend->is_in_metrics)
        return;
    if (!was_allowed)
        proxy->counts.by_reason[refusal.reason]++;
    proxy->counts.bytes_up += totals.bytes_up;
    proxy->counts.bytes_down += totals.bytes_down;
}

static void write_answer(const struct stream *stream, struct slice host, struct refusal refusal,
                         struct writer *answer)
{
    struct request_uuid uuid = request_id_as_uuid(&stream->verdict.request);
    struct answer_subject subject = {
        .host = host,
        .port = stream->target.port,
        .request_id = stream->proxy->platform == PLATFORM_DEERFLOW ? uuid.text : stream->verdict.request.text,
        .omits_body = stream->target.expectation.is_head,
        .platform = stream->proxy->platform,
    };

    if (stream->error_format == ERROR_FORMAT_TLS)
        answer_in_tls(refusal, answer);
    else if (stream->error_format == ERROR_FORMAT_HTTP)
        answer_in_http(refusal, subject, answer);
}

/* A body that ends at the close must not look whole when it was cut short. */
static bool would_look_whole(const struct stream *stream)
{
    return stream->step->state == STREAM_EXCHANGING && stream->error_format == ERROR_FORMAT_NONE &&
           stream->down.state != FLOW_FINISHED &&
           (stream->down.body.framing == HTTP_UNTIL_CLOSE || stream->down.strips_chunks);
}

/* A tunnel has no framing of ours, so only a reset can tell its ends that it did not finish. */
static bool is_open_tunnel(const struct stream *stream)
{
    return stream->error_format == ERROR_FORMAT_NONE && stream->step->state != STREAM_EXCHANGING &&
           stream->step->state != STREAM_INSPECTING;
}

static void release(struct stream *stream, struct slice answer, bool must_reset)
{
    static const struct stream_step ended = {.state = STREAM_ENDED};

    if (stream->step->state == STREAM_WAITING)
        approvals_stop_waiting(&stream->proxy->approvals, &stream->wait.approval);
    list_remove(&stream->wait.link);
    list_remove(&stream->in_proxy);
    dial_cancel(stream->dial);
    upstream_dial_cancel(stream->upstream_dial);
    transport_close(stream->origin);
    stream->dial = NULL;
    stream->upstream_dial = NULL;
    stream->origin = NULL;
    flow_release(&stream->up);
    flow_release(&stream->down);
    stream_enter(stream, &ended);
    stream->owner->on_end(stream, answer, must_reset);
}

static void end(struct stream *stream, struct refusal refusal, const struct evidence *evidence,
                bool must_reset)
{
    char text[ANSWER_MAX];
    struct writer answer = WRITER_OVER(text);

    if (stream->step->state == STREAM_ENDED)
        return;
    struct slice host = evidence->literal.length > 0 ? evidence->literal : slice_of(stream_host(stream));
    if (stream->step->on_end)
        stream->step->on_end(stream, refusal);
    if (stream->frontend->event)
        record_end(stream, host, refusal, evidence);
    if (refusal.reason && !stream->down.outbox.data) /* never in the middle of an interim response */
        write_answer(stream, host, refusal, &answer);

    /* A direction that has finished keeps its FIN: a reset would destroy what is still on its way. */
    bool is_cut_short = refusal.reason && is_open_tunnel(stream);
    if (stream->origin && (must_reset || (is_cut_short && stream->up.state != FLOW_FINISHED)))
        transport_shutdown(stream->origin, TRANSPORT_RESET);
    must_reset |= (is_cut_short && stream->down.state != FLOW_FINISHED) || would_look_whole(stream);
    release(stream, writer_result(&answer), must_reset);
}

static const struct evidence no_evidence;

void stream_end(struct stream *stream, struct refusal refusal, const struct evidence *evidence)
{
    end(stream, refusal, evidence ? evidence : &no_evidence, false);
}

void stream_refuse(struct stream *stream, enum reason reason)
{
    stream_end(stream, refusal_of(reason, NULL), NULL);
}

void stream_cut(struct stream *stream, struct refusal refusal)
{
    stream->ended_by = PARTY_PROXY;
    if (stream->origin)
        transport_shutdown(stream->origin, TRANSPORT_RESET);
    end(stream, refusal, &no_evidence, is_open_tunnel(stream) || stream->step->state == STREAM_INSPECTING);
}

void stream_reset(struct stream *stream, struct refusal refusal)
{
    end(stream, refusal, &no_evidence, true);
}

void stream_end_answered(struct stream *stream)
{
    release(stream, slice_of(""), false);
}

/* A mere FIN may be a half-close, from a client that still wants its answer. */
void stream_end_if_client_failed(struct stream *stream)
{
    if (stream->client->has_failed)
        stream_end(stream, refusal_of(REASON_CLIENT_CLOSED, "the client left while it waited"), NULL);
}
