/* What is known about one stream: what it asked for, what allowed it, and where it went. */
#pragma once

#include "http/request.h"
#include "policy/grant_table.h"

struct stream_target {
    char method[HTTP_METHOD_MAX + 1];
    struct hostname host; /* empty for a service that is an address */
    uint16_t port;
    bool is_tunnel; /* the client asked for one */
    bool is_transparent;
    uint16_t host_port; /* the port of the sandbox's loopback that leads to it; or 0 */
    bool has_ech;
    struct http_expectation expectation;
};

/* The pointers are into the policy, and a reload renews them. */
struct stream_verdict {
    const struct ruleset_entry *rule;
    const struct service *service;
    enum protocol protocol;
    enum decision_kind grant;
    struct request_id request; /* the one that it raised, or whose decision it met */
    bool would_deny;
    bool is_inspected;
    bool is_from_reload;
};

struct stream_route {
    bool uses_upstream;
    bool has_address; /* not before there is an origin, nor if the upstream proxy resolved the name */
    struct address address;
};

/* One request of an inspected stream. The texts are copies, as it may outlive the policy that judged it. */
struct request_outcome {
    const char *version; /* of HTTP, on the client's side */
    bool is_write;
    bool was_sent;
    bool would_deny;
    unsigned status; /* that the client got; 0 for none */
    struct refusal refusal;
    struct request_id request;
    enum decision_kind grant;
    uint64_t bytes_up;
    uint64_t bytes_down;
    char rule[REQUEST_PATTERN_MAX + 1];
    char secret[SECRET_NAME_MAX + 1];
    char misplaced_secret[SECRET_NAME_MAX + 1]; /* its placeholder stands where nothing is swapped */
    char claimed_host[HOSTNAME_MAX + 1];        /* if it differs */
};

enum party {
    PARTY_PROXY,
    PARTY_CLIENT,
    PARTY_ORIGIN,
};

/* What a refusal's record can show of its cause. Each part is optional. */
struct evidence {
    struct slice literal;   /* a target that is an IP address */
    struct slice malformed; /* a target that is neither that nor a name */
    struct slice sni;
    struct slice http_host;
    const struct address *address;
    enum address_class address_class;
    struct address_list answers; /* all that came with that address */
};
