#include "approval/client/gateway_endpoint.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

static const char *parse_network_url(struct gateway_endpoint *remote, struct slice text)
{
    struct url url;
    struct target target;

    if (!target_split_url(text, &url) ||
        !(slice_equals_nocase(url.scheme, "http") || slice_equals_nocase(url.scheme, "https")))
        return "write it like http://127.0.0.1:7070, https://gateway.example or unix:/path/to/socket";
    remote->has_tls = slice_equals_nocase(url.scheme, "https");

    const char *fault = target_parse(url.authority, remote->has_tls ? PORT_HTTPS : PORT_HTTP, &target).detail;
    if (fault)
        return fault;
    if (slice_span(url.rest, ASCII_ALPHANUMERICS "/._~%-") < url.rest.length)
        return "leave out what follows the path, from the # or the ? on";
    while (url.rest.length > 0 && url.rest.data[url.rest.length - 1] == '/')
        url.rest.length--;
    snprintf(remote->path, sizeof remote->path, "%.*s", SLICE_ARGS(url.rest));
    snprintf(remote->authority, sizeof remote->authority, "%.*s", SLICE_ARGS(url.authority));
    remote->name = target.host;
    remote->port = target.port;
    remote->has_address = socket_address_parse(remote->authority, target.port, &remote->address);
    return target.is_literal && !remote->has_address ? "the IP address is malformed" : NULL;
}

static const char *parse_url(struct gateway_endpoint *remote, const char *url)
{
    struct slice text = slice_of(url);

    if (text.length >= sizeof remote->url)
        return "it is too long";
    memcpy(remote->url, url, text.length);
    remote->is_unix = slice_starts_with(text, "unix:");
    if (!remote->is_unix)
        return parse_network_url(remote, text);
    snprintf(remote->path, sizeof remote->path, "%s", url + strlen("unix:"));
    snprintf(remote->authority, sizeof remote->authority, "localhost");
    return remote->path[0] == '/' ? NULL : "the socket's path must be absolute, like unix:/path/to/socket";
}

static const char *read_token(const char *path, struct gateway_token *token)
{
    char bytes[2 * GATEWAY_TOKEN_MAX];
    FILE *file = fopen(path, "re");

    if (!file)
        return strerror(errno);
    struct slice text = {bytes, fread(bytes, 1, sizeof bytes, file)};
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error)
        return strerror(error);

    text = slice_trim(slice_without_bom(text));
    if (text.length == 0)
        return "it is empty";
    if (text.length > GATEWAY_TOKEN_MAX || slice_span(text, GATEWAY_TOKEN_ALPHABET) < text.length)
        return "it must hold only the token, in ASCII: one word of at most 512 characters";
    snprintf(token->text, sizeof token->text, "%.*s", SLICE_ARGS(text));
    return NULL;
}

bool gateway_endpoint_parse(struct gateway_endpoint *remote, const char *url, const char *token_file,
                            struct error *error)
{
    *remote = (struct gateway_endpoint){0};
    if (!url || !token_file)
        return error_add(error, "--gateway and --token-file go together: give %s too",
                         url ? "--token-file" : "--gateway");

    const char *fault = parse_url(remote, url);
    if (fault) {
        error_add(error, "--gateway is not a gateway's URL: %s",
                  fault); /* not quoted, as it may hold a secret */
        return false;
    }
    fault = read_token(token_file, &remote->token);
    if (fault)
        error_add(error, "cannot use the token file \"%s\": %s", token_file, fault);
    return !fault;
}

bool gateway_endpoint_shield(const struct gateway_endpoint *remote, struct policy *policy,
                             struct error *error)
{
    if (remote->name.length == 0 || service_usual_protocol(remote->port) == PROTOCOL_OTHER ||
        ruleset_add(&policy->deny, &(struct rule){.name = remote->name}, 0))
        return true;
    return error_add(error, "out of memory");
}

/* OpenSSL's configuration could load modules, which a static program cannot. */
static SSL_CTX *new_tls_context(void)
{
    SSL_CTX *context =
        OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) ? SSL_CTX_new(TLS_client_method()) : NULL;

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_default_verify_paths(context)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF); /* JSON that is cut short does not parse */
    return context;
}

bool gateway_endpoint_start(struct gateway_endpoint *remote, uv_loop_t *loop,
                            const union socket_address *dns_server, struct error *error)
{
    remote->loop = loop;
    if (remote->has_tls && !(remote->tls = new_tls_context()))
        return error_add(error, "cannot set up TLS to call the gateway");
    return remote->is_unix || remote->has_address || dns_client_start(&remote->dns, loop, dns_server, error);
}

void gateway_endpoint_stop(struct gateway_endpoint *remote)
{
    dns_client_stop(&remote->dns);
    if (remote->dns.timer.loop)
        uv_close((uv_handle_t *)&remote->dns.timer, NULL);
    SSL_CTX_free(remote->tls);
    remote->tls = NULL;
}
