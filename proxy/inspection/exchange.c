#include "proxy/inspection/exchange.h"

#include "http/credentials.h"
#include "http/fields.h"
#include "http/overrides.h"
#include "proxy/core/answer.h"

#include <stdlib.h>

#define TRIES_MAX 3
#define SWITCHING_PROTOCOLS 101

static struct slice copy_text(struct writer *texts, struct slice text)
{
    size_t start = texts->length;

    writer_slice(texts, text);
    writer_char(texts, '\0');
    return (struct slice){texts->data + start, text.length};
}

struct exchange *exchange_new(struct stream *stream, const struct request_head *head,
                              const struct exchange_owner *owner)
{
    struct pool *pool = &stream->proxy->pool;
    size_t texts_size = head->method.length + head->target.length + head->fields.length + 3;
    size_t size = sizeof(struct exchange) + texts_size;
    struct exchange *exchange = malloc(size);

    if (!exchange || !pool_charge(pool, size)) {
        free(exchange);
        return NULL;
    }
    *exchange = (struct exchange){
        .stream = stream,
        .owner = owner,
        .request = *head,
        .up = {pool, &exchange->client, &exchange->origin},
        .down = {pool, &exchange->origin, &exchange->client},
        .outcome = {.version = owner->version, .is_write = true, .grant = DECISION_NONE},
        .opened_at = uv_now(&stream->proxy->loop),
        .expected = UINT64_MAX,
        .size = size,
    };

    struct writer texts = {exchange->texts, texts_size};
    exchange->request.method = copy_text(&texts, head->method);
    exchange->request.target = copy_text(&texts, head->target);
    exchange->request.fields = copy_text(&texts, head->fields);
    if (head->body.framing == HTTP_BY_LENGTH && head->body.length == 0)
        exchange->up.state = BODY_WHOLE;
    return exchange;
}

/* `still_due` has been announced, and is not counted yet. */
static bool count_upload(struct exchange *exchange, size_t count, uint64_t still_due)
{
    struct flow *totals = &exchange->stream->up;

    if (totals->meter && totals->meter->sent + count + still_due > totals->limit) {
        exchange_cut(exchange, refusal_of(REASON_UPLOAD_LIMIT, NULL));
        return false;
    }
    if (totals->meter)
        totals->meter->sent += count;
    totals->bytes_written += count;
    exchange->outcome.bytes_up += count;
    return true;
}

/* The head counts too, since a GET can carry data. */
bool exchange_admit(struct exchange *exchange)
{
    const struct request_head *head = &exchange->request;
    size_t gathered = pool_bytes(&exchange->up.bytes).length;
    size_t rest = head->method.length + head->target.length + head->fields.length +
                  pool_bytes(&exchange->up.trailers).length;

    exchange->is_admitted = true;
    return count_upload(exchange, rest + gathered,
                        head->body.length > gathered ? head->body.length - gathered : 0);
}

static void count_download(struct exchange *exchange, size_t count)
{
    exchange->stream->down.bytes_written += count;
    exchange->outcome.bytes_down += count;
}

bool exchange_add(struct exchange *exchange, struct body *body, struct slice bytes)
{
    if (body == &exchange->up && exchange->is_admitted && !body->is_unwanted &&
        !count_upload(exchange, bytes.length, 0))
        return false;
    if (!body_add(body, bytes)) {
        exchange_fail(exchange, refusal_of(REASON_OVERLOADED, NULL), NULL);
        return false;
    }
    if (body == &exchange->down && body->bytes.data)
        body->held_back = mask_stream(&exchange->mask, bytes, body->bytes.data + body->bytes.start,
                                      pool_bytes(&body->bytes).length);
    return true;
}

/* A server may take trailers for headers, and they come after the request has been judged. */
static bool may_follow_request(const struct exchange *exchange, struct http_field field)
{
    const struct stream *stream = exchange->stream;
    struct credential credential =
        credentials_find(&stream->proxy->policy->secrets, &stream->target.host, field);

    return !credential.secret && !credential.is_foreign &&
           http_override_by_field(field.name) == HTTP_OVERRIDES_NOTHING;
}

/* False if that has failed the exchange. */
static bool keep_trailers(struct exchange *exchange, struct body *body, struct slice trailers)
{
    bool is_upload = body == &exchange->up;

    if (is_upload && exchange->is_admitted && !count_upload(exchange, trailers.length, 0))
        return false;
    while (trailers.length > 0) {
        struct http_field field = http_fields_next(&trailers);
        struct slice both = {field.name.data, field.name.length + field.value.length + 2};

        if (!http_head_passes_on(NULL, field.name) || (is_upload && !may_follow_request(exchange, field)))
            continue;
        if (!pool_append(body->pool, &body->trailers, both)) {
            exchange_fail(exchange, refusal_of(REASON_OVERLOADED, NULL), NULL);
            return false;
        }
        if (!is_upload)
            mask_whole(&exchange->mask, both, body->trailers.data + body->trailers.end - both.length);
    }
    return true;
}

void exchange_end_body(struct exchange *exchange, struct body *body, struct slice trailers)
{
    unsigned status = exchange->outcome.status;

    if (trailers.length > 0 && !body->is_unwanted && !keep_trailers(exchange, body, trailers))
        return;
    body_end(body, BODY_WHOLE);

    /* RFC 9112, section 9.5: only an error says that the rest of the upload is not wanted. */
    if (body == &exchange->down && (status >= 300 || status == SWITCHING_PROTOCOLS) &&
        !body_is_through(&exchange->up))
        body_drop(&exchange->up);
}

void exchange_consume(struct exchange *exchange, struct body *body, size_t count)
{
    struct buffer *replay = &exchange->replay;

    exchange->stream->active_at = uv_now(&exchange->stream->proxy->loop);
    if (body == &exchange->down) {
        count_download(exchange, count);
    } else if (exchange->outcome.status || !exchange->origin.stream_id ||
               body->passed + count > EXCHANGE_REPLAY_MAX || pool_bytes(replay).length != body->passed ||
               !pool_is_roomy(body->pool) ||
               !pool_append(body->pool, replay, slice_first(body_ready(body), count))) {
        pool_consume(body->pool, replay, SIZE_MAX);
    }
    body_consume(body, count);
}

static void send_final_head(struct exchange *exchange, const struct response_head *head)
{
    exchange->outcome.status = head->status;
    exchange->expected = !head->has_body ? 0 : head->declares_length ? head->length : UINT64_MAX;
    pool_consume(exchange->up.pool, &exchange->replay, SIZE_MAX);
    if (head->status == SWITCHING_PROTOCOLS)
        exchange->up.state = BODY_OPEN;
    exchange->owner->send_head(exchange, head);
}

static struct slice masked(const struct exchange *exchange, struct slice text, struct writer *copies)
{
    size_t start = copies->length;

    if (!exchange->mask.texts)
        return text;
    writer_slice(copies, text);
    INVARIANT(!copies->failed);
    mask_whole(&exchange->mask, text, copies->data + start);
    return slice_after(writer_result(copies), start);
}

bool exchange_respond(struct exchange *exchange, struct response_head head)
{
    static char bytes[2 * HTTP_HEAD_MAX];
    struct writer copies = WRITER_OVER(bytes);
    bool is_interim = head.status < 200 && head.status != SWITCHING_PROTOCOLS;

    if (is_interim && ++exchange->interims > EXCHANGE_INTERIMS_MAX) {
        exchange_fail(exchange,
                      refusal_of(REASON_BAD_RESPONSE, "the host sent more than 16 interim responses"), NULL);
        return false;
    }
    head.phrase = masked(exchange, head.phrase, &copies);
    head.fields = masked(exchange, head.fields, &copies);
    count_download(exchange, head.fields.length);
    if (is_interim)
        exchange->owner->send_head(exchange, &head);
    else
        send_final_head(exchange, &head);
    wire_wake(exchange->client.wire);
    return true;
}

bool exchange_rewind(struct exchange *exchange)
{
    struct body *up = &exchange->up;

    if (exchange->outcome.status || ++exchange->tries == TRIES_MAX ||
        pool_bytes(&exchange->replay).length != up->passed ||
        !pool_append(up->pool, &exchange->replay, pool_bytes(&up->bytes)))
        return false;
    pool_consume(up->pool, &up->bytes, SIZE_MAX);
    up->bytes = exchange->replay;
    up->passed = 0;
    exchange->replay = (struct buffer){0};
    return true;
}

static void withdraw(struct exchange *exchange)
{
    if (exchange->withdraw)
        exchange->withdraw(exchange);
    exchange->withdraw = NULL;
    exchange->origin = (struct wire_slot){0};
}

static void answer(struct exchange *exchange, struct refusal refusal, const char *hint)
{
    const struct stream *stream = exchange->stream;
    struct answer_subject subject = {.host = slice_of(stream_host(stream)),
                                     .platform = stream->proxy->platform,
                                     .port = stream->target.port,
                                     .request_id = exchange->outcome.request.text,
                                     .method = exchange->request.method.data,
                                     .hint = hint};
    char text[ANSWER_MAX];
    struct answer_parts parts = answer_in_parts(refusal, subject, &WRITER_OVER(text));
    struct response_head head = {parts.status,
                                 parts.phrase,
                                 parts.fields,
                                 .has_body = !slice_equals(exchange->request.method, "HEAD"),
                                 .declares_length = true,
                                 .length = parts.body.length,
                                 .ends_connection = refusal.reason == REASON_CONNECT_FAILURE ||
                                                    refusal.reason == REASON_ORIGIN_TIMEOUT};

    send_final_head(exchange, &head);
    body_end(&exchange->down,
             !head.has_body || body_add(&exchange->down, parts.body) ? BODY_WHOLE : BODY_BROKEN);
}

void exchange_fail(struct exchange *exchange, struct refusal refusal, const char *hint)
{
    if (exchange->has_client_left) {
        exchange_finish(exchange, refusal);
        return;
    }
    if (exchange->outcome.refusal.reason)
        return;
    exchange->outcome.refusal = refusal;
    withdraw(exchange);
    body_drop(&exchange->up);
    if (!exchange->outcome.status)
        answer(exchange, refusal, hint);
    else if (exchange->down.state == BODY_OPEN)
        body_end(&exchange->down, BODY_BROKEN);
}

void exchange_cut(struct exchange *exchange, struct refusal refusal)
{
    if (exchange->outcome.status && !exchange->outcome.refusal.reason && !body_is_through(&exchange->down)) {
        body_drop(&exchange->down);
        body_end(&exchange->down, BODY_BROKEN);
    }
    exchange_fail(exchange, refusal, NULL);
}

void exchange_leave_origin(struct exchange *exchange)
{
    exchange->withdraw = NULL;
    exchange->origin = (struct wire_slot){0};
    if (exchange->has_client_left)
        exchange_finish(exchange, NO_REFUSAL);
    else if (!body_is_through(&exchange->up))
        body_drop(&exchange->up);
}

/* An origin can answer before it has read the upload, and then still gets all of it. */
void exchange_leave_client(struct exchange *exchange)
{
    bool has_its_answer = body_is_through(&exchange->down) || exchange->down.passed == exchange->expected;

    exchange->has_client_left = true;
    exchange->client.stream_id = 0;
    if (!exchange->origin.wire || exchange->down.state != BODY_WHOLE || exchange->up.state != BODY_WHOLE ||
        !has_its_answer)
        exchange_finish(exchange, refusal_of(has_its_answer || exchange->outcome.status == SWITCHING_PROTOCOLS
                                                 ? REASON_NONE
                                                 : REASON_CLIENT_CLOSED,
                                             NULL));
}

static void record(const struct exchange *exchange)
{
    const struct request_outcome *outcome = &exchange->outcome;
    struct proxy *proxy = exchange->stream->proxy;
    struct slice path =
        proxy->policy->audits_paths ? request_path_without_query(exchange->request.target) : slice_of("");

    records_request(&proxy->log, stream_subject(exchange->stream), exchange->request.method, path, outcome,
                    uv_now(&proxy->loop) - exchange->opened_at);
    proxy->counts.requests_by_reason[outcome->was_sent ? REASON_NONE : outcome->refusal.reason]++;
    proxy->counts.requests_with_secret += outcome->was_sent && outcome->secret[0];
    proxy->counts.requests_would_deny += outcome->was_sent && outcome->would_deny;
}

void exchange_finish(struct exchange *exchange, struct refusal refusal)
{
    struct pool *pool = exchange->up.pool;

    if (!exchange->outcome.refusal.reason)
        exchange->outcome.refusal = refusal;
    withdraw(exchange);
    record(exchange);
    list_remove(&exchange->in_client);
    wire_wake(exchange->client.wire);
    body_free(&exchange->up);
    body_free(&exchange->down);
    pool_consume(pool, &exchange->replay, SIZE_MAX);
    pool_refund(pool, exchange->size + mask_size(&exchange->mask));
    mask_free(&exchange->mask);
    free(exchange);
}
