/* How the sidecar speaks TLS: as each inspected host toward the sandbox, and as a client toward origins. */
#pragma once

#include <openssl/ssl.h>

#include "policy/reason.h"
#include "tls/authority.h"
#include "tls/bundle.h"

struct tls_contexts;

/*
 * Before any other use of OpenSSL. It keeps this machine's openssl.cnf out, which may be for another version
 * than the one that is linked in, and could load a library.
 */
void tls_contexts_start_library(void);

/* Takes over both, also if it fails. Origins are verified against `trusted`. */
struct tls_contexts *tls_contexts_new(struct authority *authority, struct bundle *trusted,
                                      struct error *error);

/* Both give NULL when memory runs out. */
SSL *tls_contexts_for_client(struct tls_contexts *contexts, const struct hostname *host);

/* It always verifies the origin. It resumes `*session`, and keeps a newer one there, which must outlive it.
 */
SSL *tls_contexts_for_origin(struct tls_contexts *contexts, const struct hostname *host, bool offers_http2,
                             SSL_SESSION **session);

bool tls_contexts_chose_http2(const SSL *ssl);

/* After a failed handshake, while OpenSSL's queue of errors still has the cause. */
struct refusal tls_contexts_explain_client(const SSL *ssl);
struct refusal tls_contexts_explain_origin(const SSL *ssl);

/* Safe for NULL. */
void tls_contexts_free(struct tls_contexts *contexts);
