/* One connection to an inspected host: what origins.c and the two versions of HTTP share. */
#pragma once

#include "proxy/inspection/http1.h"

enum origin_state {
    ORIGIN_DIALLING,
    ORIGIN_SHAKING_HANDS,
    ORIGIN_READY,
};

struct origin {
    uv_timer_t timer; /* first, so that its address is the origin's */
    struct wire wire;
    struct destination *destination;
    struct link in_destination;
    enum origin_state state;
    struct dial *dial;
    struct upstream_dial *upstream_dial;
    bool offers_http2;
    bool is_retired; /* it takes no more requests */
    bool is_idle;
    bool has_been_idle; /* so the host may have closed it just now */

    /* An exchange that it has is in one of these. */
    struct link unsent;
    struct link sent;
    struct link turned_away; /* it needs another origin */
    size_t exchange_count;

    struct {
        struct http1_reader reader;
        enum http_framing framing; /* of the request */
        bool has_sent_all;
    } http1;
};

static inline struct origin *origin_of(struct wire *wire)
{
    return CONTAINER_OF(wire, struct origin, wire);
}

/* The first of a list, or NULL. */
struct exchange *origin_first(const struct link *list);

void origin_take(struct origin *origin, struct exchange *exchange);

/* When its request is on the wire. */
void origin_note_sent(struct origin *origin, struct exchange *exchange, int32_t stream_id);

/* When the origin is done with it. This may free it. */
void origin_release(struct origin *origin, struct exchange *exchange);

/* For one that the host has not acted on. If it cannot be sent again, it fails with this refusal. */
void origin_turn_away(struct origin *origin, struct exchange *exchange, struct refusal refusal);

/* Takes it off the origin's lists. */
void origin_forget(struct origin *origin, struct exchange *exchange);

/* The value of Host. */
void origin_write_authority(const struct origin *origin, struct writer *writer);
