/* A sandbox's own certificate authority, which signs for the hosts whose TLS the sidecar opens. */
#pragma once

#include "base/error.h"
#include "policy/hostname.h"

#include <jansson.h>
#include <openssl/x509.h>

/* How long a host's certificate is valid. Whoever keeps one gets a new one well before that. */
#define AUTHORITY_LEAF_DAYS 30

/* All zeros is none. */
struct authority {
    EVP_PKEY *key;
    X509 *certificate;
};

/* The name only helps people to tell authorities apart. */
MUST_USE bool authority_make(struct authority *authority, const char *sandbox, struct error *error);

/* As `key` and `certificate`, in PEM. NULL when memory runs out. */
json_t *authority_to_json(const struct authority *authority);
MUST_USE bool authority_from_json(struct authority *authority, const json_t *object, struct error *error);

/* A key for a certificate. NULL when memory runs out. */
EVP_PKEY *authority_new_key(void);

/* A server's certificate for exactly this host. NULL when memory runs out. */
X509 *authority_issue(const struct authority *authority, const struct hostname *host, EVP_PKEY *key);

void authority_free(struct authority *authority);
