/* The requests that an origin has got, as llhttp or nghttp2 reads them, held against conversation.c's policy.
 */
#pragma once

#include "base/slice.h"

/* `bytes` is all that one connection has carried to this host. */
void origin_view_check(struct slice bytes, bool is_http2, const char *host, bool may_get_secret);
