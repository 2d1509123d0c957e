/*
 * One request or tunnel, with its own target, verdict and audit records. A front end finds its target,
 * admission.c checks it, and relay.c carries it, or inspection/ if its requests must be judged. It knows its
 * connection only as a `struct stream_owner`.
 */
#pragma once

#include "proxy/core/client_hello.h"
#include "proxy/core/facts.h"
#include "proxy/io/flow.h"
#include "proxy/log/records.h"
#include "proxy/origin/upstream_dial.h"
#include "proxy/proxy.h"

struct stream;

/* In the order in which a stream passes through them. */
enum stream_state {
    STREAM_FINDING_TARGET,
    STREAM_WAITING, /* for a person's decision */
    STREAM_RESOLVING,
    STREAM_DIALLING,
    STREAM_CHECKING_START, /* a tunnel's first bytes: a ClientHello or a request head */
    STREAM_AUDITING,       /* allowed; nothing moves until the record is written */
    STREAM_EXCHANGING,     /* one plain request and its response */
    STREAM_TUNNELLING,
    STREAM_INSPECTING, /* any number of requests, each with its own verdict and record */
    STREAM_ENDED,
};

/* A state, and what the stream does in it. Each part after `state` is optional. */
struct stream_step {
    enum stream_state state;
    void (*on_input)(
        struct stream *stream); /* checks the inbox; called after each read, until the step changes */
    void (*on_ready)(struct stream *stream); /* called instead, if the step reads for itself or not at all */
    void (*on_timeout)(struct stream *stream);
    struct refusal timeout; /* ends the stream, in place of on_timeout */

    /* For a step that has verdicts and memory of its own. */
    void (*on_reload)(struct stream *stream);
    void (*on_revoked)(struct stream *stream, const struct request_id *grant); /* NULL stands for all */
    void (*on_end)(struct stream *stream, struct refusal refusal); /* before the stream's record */
};

/* How one listener's clients say where they want to go. */
struct frontend {
    const char *event; /* of the decision in the audit log; NULL if there is no decision */
    bool is_in_metrics;
    bool numbers_later;
    bool is_silent; /* its clients need not speak HTTP, so a refusal is a reset until more is known */
    uint16_t port;  /* the target's, if the listener fixes it */
    const struct stream_step *first_step;

    /* Tells a client that asked for a tunnel that it is open. False if the client has gone. It may be NULL.
     */
    bool (*confirm_tunnel)(struct stream *stream);
};

/* What a stream needs of its connection, which keeps the stream's memory until the loop's turn is over. */
struct stream_owner {
    void (*set_timeout)(struct stream *stream, uint64_t ms); /* for stream_time_out; it replaces the last */
    void (*on_end)(struct stream *stream, struct slice answer, bool must_reset); /* `answer` may be empty */
};

/* How the client could be told of a failure now. */
enum error_format {
    ERROR_FORMAT_HTTP,
    ERROR_FORMAT_TLS,
    ERROR_FORMAT_NONE, /* the origin's bytes have begun */
};

/* Set the first five, and leave the rest zero for stream_start. */
struct stream {
    struct proxy *proxy;
    const struct stream_owner *owner;
    const struct frontend *frontend;
    struct transport *client; /* the owner closes it */
    uint64_t connection_id;   /* see stream_number */

    const struct stream_step *step;
    struct link in_proxy;
    struct transport *origin;
    struct flow up;
    struct flow down;
    struct stream_target target;
    struct stream_verdict verdict;
    struct stream_route route;
    bool origin_wants_body; /* even after its response */
    enum error_format error_format;
    enum party ended_by;
    uint64_t opened_at;
    uint64_t active_at;

    /* For the steps that take time. */
    struct http_scan head_scan;
    struct client_hello_scan hello_scan;
    struct {
        uint64_t sent; /* to the side that is left, at the last look */
        uint64_t deadline;
    } reset;
    struct {
        struct published_origin *origin;
        size_t loopbacks_tried;
    } published;
    struct client *inspected;
    struct dial *dial;
    struct upstream_dial *upstream_dial;
    union { /* it is in one queue at a time, and each waiter starts with its link */
        struct link link;
        struct approval_waiter approval;
        struct resolver_waiter lookup;
        struct audit_waiter audit;
    } wait;
};

/* Enters the front end's first step. It reads nothing yet. */
void stream_start(struct stream *stream);

/* Gives it its number, unless it has one. A transparent client may only want a lookup, which has no record.
 */
void stream_number(struct stream *stream);

/* A step with `on_input` gives the client the policy's head_timeout. Any other keeps the deadline. */
void stream_enter(struct stream *stream, const struct stream_step *step);
void stream_set_timeout(struct stream *stream, uint64_t ms);
void stream_time_out(struct stream *stream);

/* Does all that the transports allow in the present step. */
void stream_advance(struct stream *stream);

/* The HTTP head at the front of the inbox. Empty if it is not whole yet, or if it has ended the stream. */
struct slice stream_take_head(struct stream *stream);

/* Returns what a refusal's record should show of the target. That points into `target`'s input. */
struct evidence stream_set_target(struct stream *stream, const struct target *target);

/* The name, or a service's address. */
const char *stream_host(const struct stream *stream);

/* Takes over the transport. */
void stream_attach_origin(struct stream *stream, struct transport *origin);

struct records_subject stream_subject(const struct stream *stream);

/* False if the log had no room for the record. */
MUST_USE bool stream_record_allow(struct stream *stream);

/*
 * The way out of every state: writes the record that is due, tells the client of a refusal if it can, and
 * closes the origin. NO_REFUSAL is an ordinary end, and only for an allowed stream. A refusal resets each
 * side of an open tunnel that still expects bytes. `evidence` may be NULL.
 */
void stream_end(struct stream *stream, struct refusal refusal, const struct evidence *evidence);
void stream_refuse(struct stream *stream, enum reason reason);

/* Ends it on the policy's behalf, with resets, so that neither side takes what it has got for the whole. */
void stream_cut(struct stream *stream, struct refusal refusal);

/* Ends an open tunnel with a reset for each side, even with NO_REFUSAL. */
void stream_reset(struct stream *stream, struct refusal refusal);

/* For a request that its front end has answered and recorded itself. */
void stream_end_answered(struct stream *stream);

/* An `on_ready` for steps that wait for the network. */
void stream_end_if_client_failed(struct stream *stream);
