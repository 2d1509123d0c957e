/* An origin that speaks HTTP/2. */
#pragma once

#include "proxy/inspection/origin.h"

void origin_http2_start(struct origin *origin);
void origin_http2_advance(struct origin *origin);

/* How many requests it takes at once. */
size_t origin_http2_capacity(const struct origin *origin);
