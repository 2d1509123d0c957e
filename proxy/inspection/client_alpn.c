#include "proxy/inspection/client_alpn.h"

#include "base/reader.h"

#define SUITE_SIZE 2

static const char *const usual_order[] = {"h2", "http/1.1", "http/1.0", NULL};

/*
 * Debian 12's git uses libcurl 7.88 with GnuTLS. Over HTTP/2, that build corrupts a push when its socket is
 * full, and hangs when its window runs out just before the end. No size of window avoids both.
 */
static const char *const order_for_gnutls[] = {"http/1.1", "h2", "http/1.0", NULL};

/*
 * GnuTLS offers AES-256-CCM ahead of every RSA suite. With TLS 1.3 alone, its last suite is AES-128-CCM.
 * Another library that is set up alike merely gets HTTP/1.1, and only if it offers that.
 */
static bool looks_like_gnutls(SSL *ssl)
{
    const unsigned char *suites;
    size_t size = SSL_client_hello_get0_ciphers(ssl, &suites);
    int cipher = NID_undef;

    for (size_t at = 0; at + SUITE_SIZE <= size && cipher != NID_aes_256_ccm; at += SUITE_SIZE) {
        const SSL_CIPHER *suite = SSL_CIPHER_find(ssl, suites + at);

        if (!suite)
            continue;
        if (SSL_CIPHER_get_auth_nid(suite) == NID_auth_rsa)
            return false;
        cipher = SSL_CIPHER_get_cipher_nid(suite);
    }
    return cipher == NID_aes_256_ccm || cipher == NID_aes_128_ccm;
}

/* OpenSSL does not show the suites to choose_protocol. */
static int choose_order(SSL *ssl, int *alert, void *unused)
{
    (void)unused;
    *alert = SSL_AD_INTERNAL_ERROR;
    return SSL_set_app_data(ssl, unconst(looks_like_gnutls(ssl) ? order_for_gnutls : usual_order))
               ? SSL_CLIENT_HELLO_SUCCESS
               : SSL_CLIENT_HELLO_ERROR;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *unused)
{
    (void)unused;
    for (const char *const *spoken = SSL_get_app_data(ssl); *spoken; spoken++) {
        for (struct reader names = reader_of((struct slice){(const char *)offered, size});
             reader_has_more(&names);) {
            if (slice_equals(reader_vector8(&names).rest, *spoken)) {
                *chosen = (const unsigned char *)*spoken;
                *length = (unsigned char)strlen(*spoken);
                return SSL_TLSEXT_ERR_OK;
            }
        }
    }
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

void client_alpn_set_up(SSL_CTX *context)
{
    SSL_CTX_set_client_hello_cb(context, choose_order, NULL);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
}
