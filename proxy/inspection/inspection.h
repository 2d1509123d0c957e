/*
 * Carries a stream whose requests must be judged one by one. It opens the client's TLS, parses each request,
 * and writes it afresh for the origin, so no byte passes as it came. docs/architecture.md shows the parts.
 */
#pragma once

#include "proxy/core/stream.h"

/* In the place of relay_start. The stream's inbox holds the ClientHello, or the plain request. */
void inspection_start(struct stream *stream);
