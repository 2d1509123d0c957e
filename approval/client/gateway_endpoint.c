#include "approval/client/gateway_endpoint.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>

/* The URL is not quoted, as it may hold a secret. */
static bool bad_url(struct error *error, const char *cause)
{
    return error_add(error, "--gateway is not a gateway's URL: %s", cause);
}

static bool parse_network_url(struct gateway_endpoint *endpoint, struct slice text, struct error *error)
{
    struct url url;
    struct target target;

    if (!target_split_url(text, &url) ||
        !(slice_equals_nocase(url.scheme, "http") || slice_equals_nocase(url.scheme, "https")))
        return bad_url(
            error, "write it like http://127.0.0.1:7070, https://gateway.example or unix:/path/to/socket");
    endpoint->has_tls = slice_equals_nocase(url.scheme, "https");

    struct refusal refusal = target_parse(url.authority, endpoint->has_tls ? PORT_HTTPS : PORT_HTTP, &target);
    if (refusal.reason)
        return bad_url(error, reason_cause(refusal));
    if (slice_span(url.rest, ASCII_ALPHANUMERICS "/._~%-") < url.rest.length)
        return bad_url(error, "leave out what follows the path, from the # or the ? on");
    while (url.rest.length > 0 && url.rest.data[url.rest.length - 1] == '/')
        url.rest.length--;
    snprintf(endpoint->path, sizeof endpoint->path, "%.*s", SLICE_ARGS(url.rest));
    snprintf(endpoint->authority, sizeof endpoint->authority, "%.*s", SLICE_ARGS(url.authority));
    endpoint->name = target.host;
    endpoint->port = target.port;
    endpoint->has_address = socket_address_parse(endpoint->authority, target.port, &endpoint->address);
    return !target.is_literal || endpoint->has_address || bad_url(error, "the IP address is malformed");
}

bool gateway_endpoint_parse_url(struct gateway_endpoint *endpoint, const char *url, struct error *error)
{
    struct slice text = slice_of(url);

    if (text.length >= sizeof endpoint->url)
        return bad_url(error, "it is too long");
    memcpy(endpoint->url, url, text.length);
    endpoint->is_unix = slice_starts_with(text, "unix:");
    if (!endpoint->is_unix)
        return parse_network_url(endpoint, text, error);
    snprintf(endpoint->path, sizeof endpoint->path, "%s", url + strlen("unix:"));
    snprintf(endpoint->authority, sizeof endpoint->authority, "localhost");
    return endpoint->path[0] == '/' ||
           bad_url(error, "the socket's path must be absolute, like unix:/path/to/socket");
}

static bool bad_token_file(struct error *error, const char *path, const char *cause)
{
    return error_add(error, "cannot use the token file \"%s\": %s", path, cause);
}

bool gateway_endpoint_read_token(const char *path, struct gateway_token *token, struct error *error)
{
    char bytes[2 * GATEWAY_TOKEN_MAX];
    FILE *file = fopen(path, "re");

    if (!file)
        return bad_token_file(error, path, strerror(errno));
    struct slice text = {bytes, fread(bytes, 1, sizeof bytes, file)};
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return bad_token_file(error, path, strerror(cause));

    text = slice_trim(slice_without_bom(text));
    if (text.length == 0)
        return bad_token_file(error, path, "it is empty");
    if (text.length > GATEWAY_TOKEN_MAX || slice_span(text, GATEWAY_TOKEN_ALPHABET) < text.length)
        return bad_token_file(error, path,
                              "it must hold only the token, in ASCII: one word of at most 512 characters");
    snprintf(token->text, sizeof token->text, "%.*s", SLICE_ARGS(text));
    return true;
}

bool gateway_endpoint_parse(struct gateway_endpoint *endpoint, const char *url, const char *token_file,
                            struct error *error)
{
    *endpoint = (struct gateway_endpoint){0};
    if (!url || !token_file)
        return error_add(error, "--gateway and --token-file go together: give %s too",
                         url ? "--token-file" : "--gateway");
    return gateway_endpoint_parse_url(endpoint, url, error) &&
           gateway_endpoint_read_token(token_file, &endpoint->token, error);
}

bool gateway_endpoint_shield(const struct gateway_endpoint *endpoint, struct policy *policy,
                             struct error *error)
{
    if (endpoint->name.length == 0 || service_usual_protocol(endpoint->port) == PROTOCOL_OTHER ||
        ruleset_add(&policy->deny, &(struct rule){.name = endpoint->name}, 0))
        return true;
    return error_add(error, "out of memory");
}

static bool trust(SSL_CTX *context, const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    bool has_any = false;

    for (X509 *certificate; text && (certificate = PEM_read_bio_X509(text, NULL, NULL, NULL));
         X509_free(certificate))
        has_any |= X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate) == 1;
    BIO_free(text);
    ERR_clear_error();
    return has_any;
}

/* OpenSSL's configuration could load modules, which a static program cannot. */
static SSL_CTX *new_tls_context(const char *authority_pem)
{
    SSL_CTX *context =
        OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) ? SSL_CTX_new(TLS_client_method()) : NULL;

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !(authority_pem ? trust(context, authority_pem) : SSL_CTX_set_default_verify_paths(context))) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF); /* JSON that is cut short does not parse */
    return context;
}

bool gateway_endpoint_start(struct gateway_endpoint *endpoint, uv_loop_t *loop,
                            const union socket_address *dns_server, struct error *error)
{
    endpoint->loop = loop;
    if (endpoint->has_tls && !(endpoint->tls = new_tls_context(endpoint->authority_pem)))
        return error_add(error, "cannot set up TLS to call the gateway");
    return endpoint->is_unix || endpoint->has_address ||
           dns_client_start(&endpoint->dns, loop, dns_server, error);
}

void gateway_endpoint_stop(struct gateway_endpoint *endpoint)
{
    dns_client_stop(&endpoint->dns);
    if (endpoint->dns.timer.loop)
        uv_close((uv_handle_t *)&endpoint->dns.timer, NULL);
    SSL_CTX_free(endpoint->tls);
    endpoint->tls = NULL;
}
