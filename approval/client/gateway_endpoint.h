/* Where a gateway is, and what it takes to call it: its token, a resolver, and TLS. */
#pragma once

#include "base/error.h"
#include "net/dns_client.h"
#include "policy/policy.h"

#include <limits.h>

#define GATEWAY_TOKEN_MAX 512
#define GATEWAY_TOKEN_ALPHABET ASCII_ALPHANUMERICS "-._~+/=" /* RFC 6750, section 2.1 */

/* Marks a token of a team's gateway. Whoever holds one starts nothing without having that gateway's base
 * policy. */
#define GATEWAY_TEAM_TOKEN_PREFIX "team-"

struct gateway_token {
    char text[GATEWAY_TOKEN_MAX + 1];
};

struct gateway_endpoint {
    char url[PATH_MAX];
    bool is_unix;
    bool has_tls;
    char path[PATH_MAX]; /* the socket's, or else what stands in front of each route */
    char authority[HOSTNAME_MAX + sizeof ":65535"];
    struct hostname name; /* empty for an IP address */
    bool has_address;     /* so the name needs no lookup */
    union socket_address address;
    uint16_t port;
    struct gateway_token token;
    const char *authority_pem;  /* trusted in place of this machine's; or NULL */
    const char *pod_token_path; /* in place of `token`: by this a pod enrols itself. Or NULL. */

    /* From gateway_endpoint_start on. */
    uv_loop_t *loop;
    struct dns_client dns;
    struct ssl_ctx_st *tls;
};

/* Takes http://HOST[:PORT][/PATH], the same with https, or unix:PATH. */
MUST_USE bool gateway_endpoint_parse(struct gateway_endpoint *endpoint, const char *url,
                                     const char *token_file, struct error *error);

/* Only the URL, for a server that takes no token. */
MUST_USE bool gateway_endpoint_parse_url(struct gateway_endpoint *endpoint, const char *url,
                                         struct error *error);

/* A file with one word in it. */
MUST_USE bool gateway_endpoint_read_token(const char *path, struct gateway_token *token, struct error *error);

static inline bool gateway_endpoint_has_team_token(const struct gateway_endpoint *endpoint)
{
    return slice_starts_with(slice_of(endpoint->token.text), GATEWAY_TEAM_TOKEN_PREFIX);
}

/* A gateway on one of the two open ports must not be reachable by way of a rule or a grant. */
MUST_USE bool gateway_endpoint_shield(const struct gateway_endpoint *endpoint, struct policy *policy,
                                      struct error *error);

/* `dns_server` is as for dns_client_start. */
MUST_USE bool gateway_endpoint_start(struct gateway_endpoint *endpoint, uv_loop_t *loop,
                                     const union socket_address *dns_server, struct error *error);

/* Once its calls have ended or been cancelled. The loop must then run, to close its handles. */
void gateway_endpoint_stop(struct gateway_endpoint *endpoint);
