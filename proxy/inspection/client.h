/* The sandbox's side of an inspected connection: what inspection.c and the two versions of HTTP share. */
#pragma once

#include "proxy/inspection/http1.h"

struct client {
    struct wire wire;
    struct stream *stream;
    struct destination *destination;
    struct link exchanges;
    bool is_shaking_hands;
    bool has_spoken; /* it has sent something that is, or should be, HTTP */
    bool is_closing; /* it ends once all has been written */
    bool must_reset; /* a FIN would make a response look whole */
    bool is_gone;
    bool owes_head; /* head_timeout runs */
    uint64_t shook_hands_at;

    struct {
        struct http1_reader reader;
        struct exchange *exchange;
        enum http_framing framing; /* of the response */
        bool is_1_0;
        bool is_last;
        bool is_answered;
    } http1;

    struct {
        uint64_t answered;
        uint64_t reset;
        bool has_erred; /* we have ended the connection for that */
    } http2;
};

static inline struct client *client_of(struct wire *wire)
{
    return CONTAINER_OF(wire, struct client, wire);
}

/* It puts the target in the form in which it is judged and sent. NULL after a fault of the wire. */
struct exchange *client_begin_exchange(struct client *client, struct request_head head,
                                       const struct exchange_owner *owner, int32_t stream_id);

/* For a request whose form is wrong. `claimed` is the other host that it has named, if any. */
void client_refuse(struct exchange *exchange, struct refusal refusal, struct slice claimed);

/* The port that a Host without one means. */
uint16_t client_usual_port(const struct client *client);
