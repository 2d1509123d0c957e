/*
 * Every check that a stream must pass, in order:
 *
 *     policy, approval, resolve, addresses, dial, (a tunnel: its hello or inner head), record
 */
#pragma once

#include "proxy/core/stream.h"

/*
 * A front end calls this with the target that it has found. `request` is the plain HTTP request at the front
 * of the inbox, or NULL for a tunnel.
 */
void admission_begin(struct stream *stream, const struct target *named, const struct http_request *request);

/* The same for a host port, up to the dial, which is the caller's. False if it has ended the stream. */
MUST_USE bool admission_begin_host_port(struct stream *stream, uint16_t inside);

/* The last step: writes the record, and then starts the relay. */
void admission_allow(struct stream *stream);

/* Acts on the policy's verdict about a request that has been read: refuses it, asks a person, or goes on. */
void admission_follow(struct stream *stream, struct verdict verdict);

/* Has its upload counted under what let it through, if there is a limit. False when memory runs out. */
MUST_USE bool admission_attach_meter(struct stream *stream);

/* For `on_revoked` of a proxy's approvals: cuts the streams that only this grant allows. */
void admission_revoke(struct approvals *approvals, const struct request_id *grant);
