/*
 * A whole conversation through the real proxy's opened TLS. The input's first byte chooses: its lowest bit a
 * host without the secret, the next HTTP/2 toward the origin, and the next whether bytes arrive in pieces.
 * Then the parts alternate between what the client sends and what each origin does.
 */
#pragma once

#include "base/slice.h"

void conversation_run(struct slice input, bool client_speaks_http2);
