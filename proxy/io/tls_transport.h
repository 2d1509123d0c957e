/*
 * TLS over another transport. It can neither peek nor discard.
 *
 * A write takes all of its bytes, up to TLS_WRITE_MAX, and sends their records in one call. What the other
 * transport does not take waits in the pool, and until that has gone this one is not writable.
 */
#pragma once

#include "proxy/io/pool.h"
#include "proxy/io/transport.h"

#include <openssl/ssl.h>

#define TLS_WRITE_MAX (256 * KIB)

enum tls_handshake {
    TLS_HANDSHAKE_GOES_ON,
    TLS_HANDSHAKE_DONE,
    TLS_HANDSHAKE_FAILED, /* OpenSSL's queue of errors has the cause */
    TLS_HANDSHAKE_LACKED_MEMORY,
};

/*
 * Takes over `ssl`, the callback of `inner`, and `early`: what has been read from that already, or NULL. The
 * caller sets `on_ready` and `owner`. When memory runs out, it frees `ssl` and returns NULL.
 */
struct transport *tls_transport_open(struct transport *inner, SSL *ssl, struct pool *pool,
                                     struct buffer *early);

/* Call it at each on_ready until it is over. */
enum tls_handshake tls_transport_shake_hands(struct transport *transport);

SSL *tls_transport_ssl(struct transport *transport);

/* Frees it as transport_close does, but gives the inner transport back to its earlier owner, open. */
void tls_transport_detach(struct transport *transport);
