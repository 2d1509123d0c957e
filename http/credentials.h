/* Finds a secret's placeholder in a request's header, and puts the value in its place. */
#pragma once

#include "http/head.h"
#include "policy/secret.h"

/* How long a header's value can be with a secret in it. */
#define CREDENTIAL_MAX (32 * KIB)

struct credential {
    const struct secret *secret; /* whose placeholder the field has, or NULL */
    bool is_foreign;             /* it has another credential, which a secret of this host forbids */
};

/* For one field of a request to this host. Most fields give all zeros. */
struct credential credentials_find(const struct secrets *secrets, const struct hostname *host,
                                   struct http_field field);

/*
 * Writes the field's value with the secret in it, for a field in which credentials_find has found this
 * secret. Returns the part of it that is Base64, if there is one.
 */
struct slice credentials_swap(const struct secret *secret, struct slice value, struct writer *swapped);
