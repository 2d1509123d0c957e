/* Checks a signature by an ssh server's host key, in the forms of RFC 5656, 8332 and 8709. */
#pragma once

#include "base/slice.h"

/* `key` and `signature` are as ssh sends them. Certificates and SHA-1 are refused. */
MUST_USE bool host_signature_is_valid(struct slice key, struct slice signature, struct slice data);
