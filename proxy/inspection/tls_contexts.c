#include "proxy/inspection/tls_contexts.h"

#include "base/clock.h"
#include "proxy/inspection/client_alpn.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define LEAVES_MAX 64
#define LEAF_RENEWAL_MS (AUTHORITY_LEAF_DAYS * 86400000ULL / 4)

/* One read from the socket then brings several records. It is held only while it has bytes. */
#define READ_AHEAD (64 * KIB)

/* The names of RFC 7301, each after its length. */
#define HTTP2 "\x02h2"
#define HTTP1 "\x08http/1.1"

struct leaf {
    struct hostname host;
    X509 *certificate;
    uint64_t issued_at;
};

struct tls_contexts {
    struct authority authority;

    struct bundle trusted;
    EVP_PKEY *leaf_key;
    SSL_CTX *for_clients;
    SSL_CTX *for_origins;
    struct leaf leaves[LEAVES_MAX];
    size_t issued;
};

void tls_contexts_start_library(void)
{
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
}

/* A copy, as OpenSSL spoils the session of a connection that ends without an alert. */
static int keep_session(SSL *ssl, SSL_SESSION *session)
{
    SSL_SESSION **kept = SSL_get_app_data(ssl);

    SSL_SESSION_free(*kept);
    *kept = SSL_SESSION_dup(session);
    return 0;
}

/* HTTP's own framing shows a message that is cut short, and many peers close without an alert. */
static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_ciphersuites(
            context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256")) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
    return context;
}

/* A client on this machine gains nothing from resuming. */
static bool set_up_for_clients(SSL_CTX *context)
{
    SSL_CTX_set_options(context,
                        SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    client_alpn_set_up(context);
    return SSL_CTX_set_num_tickets(context, 0) &&
           SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
}

static int verify_origin(X509_STORE_CTX *check, void *trusted)
{
    bundle_move_issuers(trusted, X509_STORE_CTX_get0_untrusted(check), X509_STORE_CTX_get0_store(check));
    return X509_verify_cert(check) == 1;
}

static void set_up_for_origins(SSL_CTX *context, struct bundle *trusted)
{
    SSL_CTX_set_cert_verify_callback(context, verify_origin, trusted);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_security_level(context, 2);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, keep_session);

    /* As for curl: whatever is in the trusted file is enough, whoever has signed it. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(context), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
}

struct tls_contexts *tls_contexts_new(struct authority *authority, struct bundle *trusted,
                                      struct error *error)
{
    struct tls_contexts *contexts = calloc(1, sizeof *contexts);

    if (contexts) {
        contexts->authority = *authority;

        contexts->trusted = *trusted;
        *authority = (struct authority){0};
        *trusted = (struct bundle){0};

        contexts->leaf_key = authority_new_key();
        contexts->for_clients = new_context(TLS_server_method());
        contexts->for_origins = new_context(TLS_client_method());
    }
    if (contexts && contexts->leaf_key && contexts->for_clients && contexts->for_origins &&
        set_up_for_clients(contexts->for_clients)) {
        set_up_for_origins(contexts->for_origins, &contexts->trusted);
        return contexts;
    }
    authority_free(authority);
    bundle_free(trusted);
    tls_contexts_free(contexts);
    error_add(error, "cannot set up TLS: out of memory");
    return NULL;
}

static X509 *certificate_for(struct tls_contexts *contexts, const struct hostname *host)
{
    uint64_t now = clock_ms(CLOCK_REALTIME);

    for (struct leaf *leaf = contexts->leaves; leaf < contexts->leaves + LEAVES_MAX; leaf++) {
        if (leaf->certificate && now - leaf->issued_at < LEAF_RENEWAL_MS &&
            hostname_equals(&leaf->host, host))
            return leaf->certificate;
    }

    struct leaf *oldest = &contexts->leaves[contexts->issued++ % LEAVES_MAX];
    X509_free(oldest->certificate);
    *oldest = (struct leaf){*host, authority_issue(&contexts->authority, host, contexts->leaf_key), now};
    return oldest->certificate;
}

SSL *tls_contexts_for_client(struct tls_contexts *contexts, const struct hostname *host)
{
    X509 *certificate = certificate_for(contexts, host);
    SSL *ssl = certificate ? SSL_new(contexts->for_clients) : NULL;

    if (!ssl || !SSL_use_cert_and_key(ssl, certificate, contexts->leaf_key, NULL, true)) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_accept_state(ssl);
    return ssl;
}

SSL *tls_contexts_for_origin(struct tls_contexts *contexts, const struct hostname *host, bool offers_http2,
                             SSL_SESSION **session)
{
    struct slice protocols = slice_of(offers_http2 ? HTTP2 HTTP1 : HTTP1);
    SSL_SESSION *resumed = *session ? SSL_SESSION_dup(*session) : NULL;
    SSL *ssl = SSL_new(contexts->for_origins);
    bool is_set_up =
        ssl && SSL_set1_host(ssl, host->text) && SSL_set_tlsext_host_name(ssl, unconst(host->text)) &&
        SSL_set_alpn_protos(ssl, (const unsigned char *)protocols.data, (unsigned)protocols.length) == 0 &&
        SSL_set_app_data(ssl, session) && SSL_set_session(ssl, resumed);

    SSL_SESSION_free(resumed);
    if (!is_set_up) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_connect_state(ssl);
    return ssl;
}

bool tls_contexts_chose_http2(const SSL *ssl)
{
    const unsigned char *name;
    unsigned length;

    SSL_get0_alpn_selected(ssl, &name, &length);
    return slice_equals((struct slice){(const char *)name, length}, "h2");
}

/* Clients refuse a certificate by an alert, by an alert under the wrong key, or by leaving. */
struct refusal tls_contexts_explain_client(const SSL *ssl)
{
    int reason = ERR_GET_REASON(ERR_peek_error());
    OSSL_HANDSHAKE_STATE state = SSL_get_state(ssl);

    ERR_clear_error();
    if (reason == SSL_R_NO_APPLICATION_PROTOCOL)
        return refusal_of(REASON_BAD_REQUEST,
                          "the client offers no version of HTTP, and this host's TLS may carry nothing else");
    if (state == TLS_ST_BEFORE || state == TLS_ST_SR_CLNT_HELLO)
        return refusal_of(REASON_NOT_TLS,
                          "the client offers neither TLS 1.3, nor TLS 1.2 with ECDSA and a modern cipher");
    return refusal_of(REASON_CLIENT_DISTRUST, NULL);
}

struct refusal tls_contexts_explain_origin(const SSL *ssl)
{
    ERR_clear_error();
    switch (SSL_get_verify_result(ssl)) {
    case X509_V_OK:
        return refusal_of(REASON_CONNECT_FAILURE, "the TLS handshake with the host failed");
    case X509_V_ERR_HOSTNAME_MISMATCH:
        return refusal_of(REASON_ORIGIN_CERTIFICATE, "the host's certificate is for another name");
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return refusal_of(REASON_ORIGIN_CERTIFICATE,
                          "the host's certificate has expired, or is not valid yet");
    default:
        return refusal_of(REASON_ORIGIN_CERTIFICATE,
                          "no trusted authority has signed the host's certificate");
    }
}

void tls_contexts_free(struct tls_contexts *contexts)
{
    if (!contexts)
        return;
    for (size_t i = 0; i < LEAVES_MAX; i++)
        X509_free(contexts->leaves[i].certificate);
    SSL_CTX_free(contexts->for_clients);
    SSL_CTX_free(contexts->for_origins);
    EVP_PKEY_free(contexts->leaf_key);
    authority_free(&contexts->authority);
    bundle_free(&contexts->trusted);
    free(contexts);
}
