/* A list of trusted certificates, such as the authorities of this machine. They are kept unparsed, which is
 * cheap. */
#pragma once

#include "base/error.h"

#include <openssl/x509.h>

#define BUNDLE_SIZE_MAX (4 * MIB)

/* All zeros is empty. */
struct bundle {
    struct slice *certificates; /* in DER */
    size_t count;
};

/* SSL_CERT_FILE, or else the distribution's file. */
const char *bundle_path_of_this_machine(void);

/* All three add to the bundle. They pass over whatever else is in PEM, such as a private key. */
MUST_USE bool bundle_add_this_machine(struct bundle *bundle, struct error *error);
MUST_USE bool bundle_add_pem(struct bundle *bundle, const char *pem);
MUST_USE bool bundle_add(struct bundle *bundle, const X509 *certificate);

/* The caller frees the text. NULL when memory runs out. */
char *bundle_to_pem(const struct bundle *bundle);

/*
 * Moves those to the store that could vouch for this chain. Parsing all would take longer than starting a
 * sandbox. One that OpenSSL cannot read is left out.
 */
void bundle_move_issuers(struct bundle *bundle, const STACK_OF(X509) * chain, X509_STORE *store);

void bundle_free(struct bundle *bundle);
