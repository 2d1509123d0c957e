/*
 * One client's connection: its states, its deadline, and the one way out of each.
 *
 * admission.c takes it from its first byte to its `egress` record; relay.c carries it from there.
 */
#pragma once

#include "http/request.h"
#include "http/scan.h"
#include "proxy/core/client_hello.h"
#include "proxy/io/flow.h"
#include "proxy/origin/upstream_dial.h"
#include "proxy/proxy.h"

/* In the order in which a connection passes through them. */
enum connection_state {
    CONNECTION_READING_HEAD,
    CONNECTION_WAITING, /* for a person's decision */
    CONNECTION_RESOLVING,
    CONNECTION_DIALLING,
    CONNECTION_READING_HELLO,      /* after the 200, for TLS */
    CONNECTION_READING_INNER_HEAD, /* after the 200, for plain HTTP */
    CONNECTION_AUDITING,           /* allowed; nothing moves until the record is written */
    CONNECTION_EXCHANGING,         /* one plain request and its response */
    CONNECTION_TUNNELLING,
    CONNECTION_LINGERING,
    CONNECTION_CLOSED, /* freed at the end of this turn of the loop */
};

/* How the client could be told of a failure now. */
enum connection_voice {
    VOICE_HTTP,
    VOICE_TLS,
    VOICE_NONE, /* the origin's bytes have begun */
};

enum party {
    PARTY_PROXY,
    PARTY_CLIENT,
    PARTY_ORIGIN,
};

struct connection {
    uv_timer_t timer;
    struct proxy *proxy;
    struct link in_roster;
    enum connection_state state;
    enum connection_voice voice;
    struct transport *client;
    struct transport *origin;
    struct flow up;
    struct flow down;
    const struct published_port *published; /* for a visitor on its way in */

    /* What the client asked for, as far as it is known. */
    char method[HTTP_METHOD_MAX + 1];
    struct hostname host; /* empty for a service that is an address */
    uint16_t port;
    bool is_connect;
    bool is_probe;
    bool has_ech;
    struct http_expectation expectation;
    bool origin_wants_body; /* even after its response */

    /* What let it through. The pointers are into the policy, and a reload renews them. */
    enum protocol protocol;
    const struct ruleset_entry *rule;
    const struct service *service;
    struct request_id request; /* the one that it raised, or whose decision it met */
    enum decision_kind grant;
    bool would_deny;
    bool has_outlived_a_policy;

    /* The steps that take time. */
    struct http_scan head_scan;
    struct client_hello_scan hello_scan;
    struct link in_waiting;
    struct resolver_waiter lookup;
    struct dial *dial;
    struct chain *chain;
    struct audit_waiter audit;

    /* For the log. */
    uint64_t id;
    bool is_chained;
    bool is_chained_by_name; /* so it has no address */
    struct address address;  /* the one that answered */
    enum party ended_by;
    uint64_t opened_at;
    uint64_t active_at;
};

/* What a refusal's record can show of the offence. Each part is optional. */
struct evidence {
    struct slice literal;   /* a target that is an IP address */
    struct slice malformed; /* a target that is neither that nor a name */
    struct slice sni;
    struct slice http_host;
    const struct address *address;
    enum address_class address_class;
    struct address_list answers; /* all that came with that address */
};

/* Takes over an accepted, non-blocking socket. */
void connection_accept(struct proxy *proxy, int fd, const struct published_port *published);

/* Moves to a later state, and starts that state's deadline. */
void connection_enter(struct connection *conn, enum connection_state state);

/* Does all that the sockets allow in the present state. */
void connection_advance(struct connection *conn);
void connection_on_ready(struct transport *transport);

/*
 * The way out of every state: writes the record that is due, tells the client of a refusal if it can, and
 * lets go of the origin. NO_REFUSAL is an ordinary end, and only for an allowed connection. `evidence` may be
 * NULL.
 */
void connection_end(struct connection *conn, struct refusal refusal, const struct evidence *evidence);

/* Ends it on the policy's behalf, with resets, so that neither side takes what it has got for the whole. */
void connection_cut(struct connection *conn, struct refusal refusal);

/* The name, or a service's address. */
const char *connection_host(const struct connection *conn);

/* Ends those that this grant let through, or with NULL, that any did. */
void connection_close_granted(struct proxy *proxy, const struct request_id *grant);

/* Cuts every connection, and refuses new ones until `is_frozen` is cleared. */
void connection_freeze_all(struct proxy *proxy);

/* Ends and closes every connection. */
void connection_close_all(struct proxy *proxy);
