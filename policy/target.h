/* Where a client wants to go: the host and port of a CONNECT line, a URL or a Host header. */
#pragma once

#include "policy/address.h"
#include "policy/hostname.h"
#include "policy/reason.h"

#define PORT_HTTP 80
#define PORT_HTTPS 443

struct target {
    struct slice written; /* the host as it was spelt, never with a password; points into the input */
    struct hostname host; /* empty for a literal */
    bool is_literal;
    bool has_address; /* a literal in its plain spelling */
    struct address address;
    uint16_t port;
};

/* A canonical name, or an address as a URL has it. */
struct host_text {
    char text[HOSTNAME_MAX + 1];
};

/* Empty for any other literal. */
struct host_text target_host_text(const struct target *target);

/*
 * Parses "host" or "host:port". A default port of 0 makes the port mandatory, and an IPv6 address's brackets
 * optional. `written` is set even after a refusal, which always has its detail.
 */
MUST_USE struct refusal target_parse(struct slice authority, uint16_t default_port, struct target *target);

/* The same for what the operator typed, where the name may be UTF-8. */
MUST_USE struct refusal target_parse_unicode(struct slice authority, uint16_t default_port,
                                             struct target *target);

/* Returns the host, and the port's text or an empty one. An IPv6 address has a port only in brackets. */
struct slice target_split_port(struct slice authority, struct slice *port);

struct url {
    struct slice scheme;
    struct slice authority;
    struct slice rest; /* path, query and fragment */
};

/* False unless the text starts with "scheme://". */
MUST_USE bool target_split_url(struct slice text, struct url *url);
