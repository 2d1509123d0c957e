#include "proxy/io/flow.h"

#include "http/scan.h"
#include "proxy/io/endpoint.h"

/* Each round moves up to a pipeful. After these, a bulk transfer lets the others have a turn. */
#define ROUNDS_PER_TURN 4

/* Small, because what is read this way may have to be held for a slow peer. */
#define READ_SIZE (16 * KIB)

/* Shared by all flows: nothing stays here from one call to the next. */
static char scratch[64 * KIB];

static size_t at_most(uint64_t wanted, size_t limit)
{
    return wanted < limit ? (size_t)wanted : limit;
}

enum flow_gathered flow_gather(struct flow *flow, size_t limit)
{
    size_t held = pool_bytes(&flow->inbox).length;

    INVARIANT(held < limit);
    ssize_t count = transport_read(flow->source, scratch, at_most(limit - held, READ_SIZE), TRANSPORT_TAKE);
    if (count <= 0)
        return count == TRANSPORT_WAIT ? GATHERED_NOTHING : GATHERED_END;
    bool has_room = pool_append(flow->pool, &flow->inbox, (struct slice){scratch, (size_t)count});
    return has_room ? GATHERED_MORE : GATHERED_NO_ROOM;
}

bool flow_replace(struct flow *flow, size_t count, struct slice bytes)
{
    if (!pool_append(flow->pool, &flow->outbox, bytes))
        return false;
    pool_consume(flow->pool, &flow->inbox, count);
    return true;
}

static bool is_body_read(const struct flow *flow)
{
    return flow->body.framing == HTTP_BY_LENGTH && flow->body.length == 0;
}

static size_t body_share(const struct flow *flow, size_t limit)
{
    return flow->body.framing == HTTP_BY_LENGTH ? at_most(flow->body.length, limit) : limit;
}

static void count_read(struct flow *flow, size_t count)
{
    if (flow->body.framing == HTTP_BY_LENGTH)
        flow->body.length -= count;
}

/* The peer's framing never goes on: the data of each read becomes one chunk of our own. */
static void rechunk(struct flow *flow, struct slice input)
{
    static char decoded[sizeof scratch];
    static char encoded[sizeof decoded + 32];
    struct writer data = WRITER_OVER(decoded);
    struct writer chunk = WRITER_OVER(encoded);

    enum http_chunked_status status = http_chunked_decode(&flow->chunked, input, &data);
    if (status == HTTP_CHUNKED_MALFORMED) {
        flow->state = FLOW_MALFORMED;
        return;
    }
    if (data.length > 0) {
        writer_format(&chunk, "%zx\r\n", data.length);
        writer_slice(&chunk, writer_result(&data));
        writer_text(&chunk, "\r\n");
    }
    if (status == HTTP_CHUNKED_DONE) {
        writer_text(&chunk, "0\r\n\r\n");
        flow->body = (struct http_body){0};
    }
    if (!pool_append(flow->pool, &flow->outbox, writer_result(flow->strips_chunks ? &data : &chunk)))
        flow->state = FLOW_NO_ROOM;
}

/* What the filter cannot decide on yet stays in the inbox. */
static void filter_inbox(struct flow *flow)
{
    static char passed[HTTP_HEAD_MAX + READ_SIZE];
    struct writer output = WRITER_OVER(passed);
    size_t used = field_filter_pass(flow->filter, pool_bytes(&flow->inbox), &output);

    if (output.failed || !flow_replace(flow, used, writer_result(&output)))
        flow->state = FLOW_NO_ROOM;
}

void flow_open(struct flow *flow, struct http_body body)
{
    struct slice early = pool_bytes(&flow->inbox);

    flow->state = FLOW_OPEN;
    flow->body = body;
    if (flow->filter) {
        filter_inbox(flow);
        return;
    }
    if (body.framing != HTTP_CHUNKED) {
        early = slice_first(early, body_share(flow, SIZE_MAX));
        count_read(flow, early.length);
        if (!flow_replace(flow, early.length, early))
            flow->state = FLOW_NO_ROOM;
        return;
    }
    rechunk(flow, early);
    pool_consume(flow->pool, &flow->inbox, SIZE_MAX);
}

/* How much of what is ready may be written. With none, the flow ends. */
static size_t allowance(struct flow *flow, size_t ready)
{
    if (!flow->meter)
        return ready;
    if (flow->meter->sent < flow->limit)
        return at_most(flow->limit - flow->meter->sent, ready);
    flow->state = FLOW_OVER_LIMIT;
    return 0;
}

static void count_written(struct flow *flow, size_t count)
{
    flow->bytes_written += count;
    if (flow->meter)
        flow->meter->sent += count;
}

/* Returns whether the outbox and the pipe are empty. */
static bool drain(struct flow *flow)
{
    while (flow->outbox.data || flow->piped > 0) {
        struct slice queued = pool_bytes(&flow->outbox);
        size_t size = allowance(flow, queued.length ? queued.length : flow->piped);
        if (size == 0 || !flow->sink->is_writable)
            return false;
        ssize_t count = queued.length ? transport_write(flow->sink, slice_first(queued, size), TRANSPORT_NOW)
                                      : endpoint_splice_from_pipe(flow->sink, flow->pipe.read_fd, size);
        if (count <= 0)
            return false;
        count_written(flow, (size_t)count);
        if (flow->outbox.data) {
            pool_consume(flow->pool, &flow->outbox, (size_t)count);
            continue;
        }
        flow->piped -= (size_t)count;
        if (flow->piped == 0)
            pool_return_pipe(flow->pool, flow->pipe, true);
    }
    return true;
}

static ssize_t read_chunks(struct flow *flow)
{
    ssize_t count = transport_read(flow->source, scratch, READ_SIZE, TRANSPORT_TAKE);

    if (count > 0)
        rechunk(flow, (struct slice){scratch, (size_t)count});
    return count;
}

static ssize_t read_through_filter(struct flow *flow)
{
    ssize_t count = transport_read(flow->source, scratch, READ_SIZE, TRANSPORT_TAKE);

    if (count == TRANSPORT_END)
        field_filter_end(flow->filter);
    if (count > 0 && !pool_append(flow->pool, &flow->inbox, (struct slice){scratch, (size_t)count}))
        flow->state = FLOW_NO_ROOM;
    else if (count >= 0)
        filter_inbox(flow);
    return count;
}

/* Two calls where a pipe takes three, since a short read shows that the socket is empty. */
static ssize_t read_into_outbox(struct flow *flow)
{
    ssize_t count = transport_read(flow->source, scratch, body_share(flow, READ_SIZE), TRANSPORT_TAKE);

    if (count <= 0)
        return count;
    count_read(flow, (size_t)count);
    flow->is_bulk = count == READ_SIZE;
    if (!pool_append(flow->pool, &flow->outbox, (struct slice){scratch, (size_t)count}))
        flow->state = FLOW_NO_ROOM;
    return count;
}

static ssize_t read_into_pipe(struct flow *flow)
{
    ssize_t count =
        endpoint_splice_to_pipe(flow->source, flow->pipe.write_fd, body_share(flow, POOL_PIPE_SIZE));

    if (count > 0) {
        flow->piped = (size_t)count;
        count_read(flow, flow->piped);
    } else {
        pool_return_pipe(flow->pool, flow->pipe, true);
    }
    return count;
}

/* Without a pipe, the bytes stay in the source until the sink has taken them. */
static ssize_t copy_without_holding(struct flow *flow)
{
    ssize_t seen = transport_read(flow->source, scratch, body_share(flow, sizeof scratch), TRANSPORT_PEEK);
    if (seen <= 0)
        return seen;
    size_t size = allowance(flow, (size_t)seen);
    ssize_t sent =
        size ? transport_write(flow->sink, (struct slice){scratch, size}, TRANSPORT_NOW) : TRANSPORT_WAIT;
    if (sent <= 0)
        return TRANSPORT_WAIT;
    count_written(flow, (size_t)sent);
    count_read(flow, (size_t)sent);
    return transport_read(flow->source, NULL, (size_t)sent, TRANSPORT_DISCARD) == sent ? sent
                                                                                       : TRANSPORT_FAILED;
}

static void read_more(struct flow *flow)
{
    ssize_t count;

    if (flow->filter)
        count = read_through_filter(flow);
    else if (flow->body.framing == HTTP_CHUNKED)
        count = read_chunks(flow);
    else if (!flow->is_bulk && pool_is_roomy(flow->pool))
        count = read_into_outbox(flow);
    else if (endpoint_is_plain(flow->source) && endpoint_is_plain(flow->sink) &&
             pool_take_pipe(flow->pool, &flow->pipe))
        count = read_into_pipe(flow);
    else
        count = copy_without_holding(flow);

    if (count == TRANSPORT_END && flow->body.framing == HTTP_UNTIL_CLOSE)
        flow->body = (struct http_body){0};
    else if (count == TRANSPORT_END || count == TRANSPORT_FAILED)
        flow->state = FLOW_SOURCE_BROKE;
}

void flow_pump(struct flow *flow)
{
    for (int round = 0; !flow_has_ended(flow); round++) {
        bool is_drained = !flow->sink->has_failed && drain(flow);

        if (flow->sink->has_failed) {
            flow->state = FLOW_SINK_BROKE;
        } else if (is_drained && flow->state == FLOW_OPEN && is_body_read(flow)) {
            flow->state = FLOW_FINISHED;
        } else if (!is_drained || flow->state == FLOW_HELD || !flow->source->is_readable ||
                   !flow->sink->is_writable) {
            return;
        } else if (round == ROUNDS_PER_TURN) {
            transport_yield(flow->source);
            return;
        } else {
            read_more(flow);
        }
    }
}

bool flow_has_ended(const struct flow *flow)
{
    return flow->state != FLOW_HELD && flow->state != FLOW_OPEN;
}

void flow_release(struct flow *flow)
{
    pool_consume(flow->pool, &flow->inbox, SIZE_MAX);
    pool_consume(flow->pool, &flow->outbox, SIZE_MAX);
    if (flow->piped > 0)
        pool_return_pipe(flow->pool, flow->pipe, false);
    flow->piped = 0;
    free(flow->filter);
    flow->filter = NULL;
}
