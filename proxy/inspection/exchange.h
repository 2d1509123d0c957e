/*
 * One inspected request and its response, in a form that belongs to no version of HTTP.
 *
 * The client's side makes it, screening.c judges it, and an origin takes it. It is recorded and freed when
 * the client's side has left it and no origin still needs its upload.
 */
#pragma once

#include "http/mask.h"
#include "proxy/core/stream.h"
#include "proxy/inspection/body.h"

#define EXCHANGE_INTERIMS_MAX 16
#define EXCHANGE_REPLAY_MAX (256 * KIB) /* of an upload that an origin may turn away unread */

struct request_head {
    struct slice method;
    struct slice target;   /* the path and the query */
    struct slice fields;   /* the end-to-end ones, as in http/fields.h */
    struct http_body body; /* HTTP_CHUNKED stands for an unknown length */
    bool declares_length;
    bool wants_websocket;
    bool accepts_trailers;
};

struct response_head {
    unsigned status;
    struct slice phrase;
    struct slice fields;
    bool has_body;
    bool declares_length; /* even without a body, as for HEAD */
    uint64_t length;
    bool ends_connection; /* so that the client's next one resolves the name again */
};

struct exchange;

/* What an exchange needs of the client's side. */
struct exchange_owner {
    const char *version;
    void (*send_head)(struct exchange *exchange, const struct response_head *head);
};

struct exchange {
    struct stream *stream;
    struct destination *destination;
    const struct exchange_owner *owner;
    struct link in_client;
    struct link in_origin;
    struct wire_slot client;
    struct wire_slot origin;

    /* Takes it from whatever has it: the wait for a person, or an origin. NULL if nothing does. */
    void (*withdraw)(struct exchange *exchange);
    struct request_wait *wait;

    struct request_head request; /* its texts are in `texts`, and hold no secret */
    struct body up;
    struct body down;
    struct buffer replay;
    struct mask mask;

    struct request_outcome outcome;
    uint64_t opened_at;
    uint64_t expected; /* bytes of the response's body, or UINT64_MAX */
    size_t discarded;  /* of the upload, after the response's end */
    unsigned interims;
    unsigned tries;
    bool is_admitted;
    bool has_client_left;
    size_t size;
    char texts[];
};

/* Copies the head. NULL when memory runs out. The caller sets the members from `destination` to `client`. */
struct exchange *exchange_new(struct stream *stream, const struct request_head *head,
                              const struct exchange_owner *owner);

/* From now on its upload counts against the stream's limit. False if that has failed it. */
MUST_USE bool exchange_admit(struct exchange *exchange);

/* For the source of `up` or `down`. False if that has failed the exchange. */
bool exchange_add(struct exchange *exchange, struct body *body, struct slice bytes);
void exchange_end_body(struct exchange *exchange, struct body *body, struct slice trailers);

/* For the sink of `up` or `down`. */
void exchange_consume(struct exchange *exchange, struct body *body, size_t count);

/* An interim or the final head. False if that has failed the exchange. */
bool exchange_respond(struct exchange *exchange, struct response_head head);

/* Makes it ready for another origin. False if a part of its upload is lost, or it has been tried too often.
 */
MUST_USE bool exchange_rewind(struct exchange *exchange);

/*
 * Withdraws it. The client gets the refusal as the response, or what has come of the response and then a
 * break. `hint` may be NULL. It frees an exchange that the client has left.
 */
void exchange_fail(struct exchange *exchange, struct refusal refusal, const char *hint);

/* The same on the policy's behalf: what is on its way is dropped. */
void exchange_cut(struct exchange *exchange, struct refusal refusal);

/* Each may free it. An origin has taken it off its own list. */
void exchange_leave_origin(struct exchange *exchange);
void exchange_leave_client(struct exchange *exchange);

/* Records and frees it, whatever its state. */
void exchange_finish(struct exchange *exchange, struct refusal refusal);
