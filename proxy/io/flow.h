/*
 * One direction of a stream. While it is held, bytes gather in the inbox to be checked, and only what is
 * put in the outbox goes on. Once open, it carries one body, or all of a tunnel's bytes, with back-pressure:
 * nothing is read until all that was read before has been written.
 */
#pragma once

#include "http/field_filter.h"
#include "http/head.h"
#include "proxy/io/meters.h"
#include "proxy/io/pool.h"
#include "proxy/io/transport.h"

enum flow_state {
    FLOW_HELD,
    FLOW_OPEN,
    FLOW_FINISHED, /* the body is whole and written */
    FLOW_SOURCE_BROKE,
    FLOW_SINK_BROKE,
    FLOW_MALFORMED,
    FLOW_NO_ROOM,
    FLOW_OVER_LIMIT,
};

/* Set `pool`, `source` and `sink`, and leave the rest zero. */
struct flow {
    enum flow_state state;
    bool strips_chunks; /* for a sink that speaks HTTP/1.0 */
    bool is_bulk;       /* a read has been large, so pipes pay */
    struct pool *pool;
    struct transport *source;
    struct transport *sink;
    struct buffer inbox;
    struct buffer outbox;
    struct pipe pipe; /* lent only while `piped` is not 0 */
    size_t piped;
    struct http_body body; /* what is left of it */
    struct http_chunked chunked;
    struct field_filter *filter; /* may be NULL; for a tunnel's bytes, and the flow frees it */
    uint64_t bytes_written;
    struct meter *meter; /* may be NULL; other flows share it */
    uint64_t limit;      /* for the meter */
};

enum flow_gathered {
    GATHERED_MORE,
    GATHERED_NOTHING,
    GATHERED_END, /* or a failure */
    GATHERED_NO_ROOM,
};

/* Reads once into the inbox, which must hold fewer than `limit` bytes, and never takes it past that. */
MUST_USE enum flow_gathered flow_gather(struct flow *flow, size_t limit);

/* Replaces the first `count` bytes of the inbox with `bytes` in the outbox. */
MUST_USE bool flow_replace(struct flow *flow, size_t count, struct slice bytes);

/* Starts the body with what the inbox has of it. Nothing is written until flow_pump; see `state`. */
void flow_open(struct flow *flow, struct http_body body);

/* Moves what can be moved now, up to a fair share. A held flow only writes its outbox. */
void flow_pump(struct flow *flow);

bool flow_has_ended(const struct flow *flow);

/* Gives back all that the flow holds. The transports are not its own. */
void flow_release(struct flow *flow);
