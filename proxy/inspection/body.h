/* A body on its way from one wire to another, with back-pressure. No framing comes with it. */
#pragma once

#include "proxy/inspection/wire.h"

/*
 * A client is near, so HTTP/2's default window costs it nothing. A smaller one can turn negative, which httpx
 * fails on. A larger one fills the client's socket more often, which libcurl 7.88 handles badly: see
 * client_alpn.c.
 */
#define BODY_WINDOW_OF_CLIENTS (64 * KIB - 1)

/* An origin's starts so, and doubles while the client keeps up and a quarter of the memory allows. */
#define BODY_WINDOW_FIRST (256 * KIB)
#define BODY_WINDOW_MAX (4 * MIB)

/* One request's place on a wire. All zeros is none. */
struct wire_slot {
    struct wire *wire;
    int32_t stream_id; /* in HTTP/2, while the stream is open */
};

enum body_state {
    BODY_OPEN,
    BODY_WHOLE,  /* its source has given all */
    BODY_BROKEN, /* and its sink must show that */
};

/* Set the first three, and leave the rest zero. */
struct body {
    struct pool *pool;
    struct wire_slot *source;
    struct wire_slot *sink;
    enum body_state state;
    bool is_unwanted; /* its bytes are dropped */
    struct buffer bytes;
    size_t held_back;       /* at the end of `bytes` */
    struct buffer trailers; /* as in http/fields.h */
    uint64_t passed;        /* to the sink */
    uint64_t credited;      /* to the source; a body that is sent again passes twice */
    size_t window_growth;
};

/* Whether an HTTP/1 source should read on. In HTTP/2 the window says so. */
bool body_has_room(const struct body *body);

/* False if memory has run out. */
MUST_USE bool body_add(struct body *body, struct slice bytes);

void body_end(struct body *body, enum body_state state);

/* What the sink may send now. */
struct slice body_ready(const struct body *body);

void body_consume(struct body *body, size_t count);

/* Whether it is whole, and the sink has taken all of it. */
bool body_is_through(const struct body *body);

/* Drops what it holds, and all that still comes. */
void body_drop(struct body *body);

void body_free(struct body *body);
