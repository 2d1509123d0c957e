/* What the targets for requests and responses share. */
#pragma once

#include "http/request.h"

/*
 * Scans it whole and in pieces, which must agree. Returns the head, or nothing, and leaves the rest in
 * `stream`.
 */
struct slice heads_take(struct slice *stream);

/* Decodes a chunked body whole and in pieces, which must agree. Returns whether it is complete. */
bool heads_take_chunks(struct slice stream, struct writer *data);
