/* The one place where a secret's value enters a request. */
#pragma once

#include "proxy/inspection/exchange.h"

#define SWAPPED_FIELDS_MAX (2 * HTTP_HEAD_MAX)

/* Only over TLS, whose origin is always verified, or to an operator's own service. */
bool secret_swap_is_safe_for(const struct stream *stream);

/*
 * For an origin that is about to send the request: writes its fields with the secrets in them, and has the
 * response masked. The caller wipes the fields. False if that has failed the exchange.
 */
MUST_USE bool secret_swap_write_fields(struct exchange *exchange, struct writer *fields);
