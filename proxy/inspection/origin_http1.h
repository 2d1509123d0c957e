/* An origin that speaks HTTP/1: one request at a time, and without TLS only one. */
#pragma once

#include "proxy/inspection/origin.h"

void origin_http1_advance(struct origin *origin);
