/* Carries an allowed stream: a tunnel, or one plain request and its response. */
#pragma once

#include "proxy/core/stream.h"

/* Queues our own head for the request at the front of the inbox, in place of the client's. */
MUST_USE struct refusal relay_stage_request(struct stream *stream, const struct http_request *request,
                                            const char *host, uint16_t port);

/* Joins the flows to the origin. Until this call, no byte has a way to reach it. */
void relay_start(struct stream *stream);

/* The refusal that a request's body or a tunnel's bytes have earned, if any. */
struct refusal relay_flow_fault(const struct flow *flow);
