/*
 * The channel between a supervisor and its sidecar: JSON Lines on the sidecar's standard streams.
 *
 * To the sidecar, by `type`:
 *     setup     first: `v`, `name`, `instance`, `refuse`, a policy, and perhaps `asks`, `listen`, `metrics`
 *               `inside` (see system/inside_link.h) and `relay` (`token`, `ports`, and perhaps `host`,
 * `header` and `site`, the name that browsers use). For DeerFlow's adapter: `forgets_denials`, `shows_uuids`
 * (in refusals) and `unprobed`. For a policy that opens TLS: `authority` (`key` and `certificate`) and
 * `trusted`, in PEM. reload    a policy: `network`, `authorization` for its upstream proxy, and `secrets`
 * with their values secret    the secret of this `name` has a new `value` written   `bytes` of the sidecar's
 * output are in the log, so the connections that wait for them may go sync      asks for `synced` with the
 * same `id` ask       as `asks` in the setup: there is a gateway, so unlisted names may raise requests
 *     decision  with the fields of a decision in the gateway's API
 *     forget    every decision so far is void
 *     freeze    cut every connection, and refuse new ones until `thaw`
 *
 * From the sidecar, the audit records that record_filter.h permits, and:
 *     synced    follows every record that was due before it. If the `sync` had `traffic`, it has that too, as
 *               in a summary of the gateway's API.
 *     requests  `requests` lists all that are undecided, as in the gateway's API
 */
#pragma once

#include "base/error.h"
#include "config/settings.h"

#include <jansson.h>

#define CHANNEL_VERSION 1
#define CHANNEL_LINE_MAX (128 * KIB) /* from the sidecar */

/* Without `listen`, the sidecar inherits its listener, and the inside link if it needs one. */
#define CHANNEL_LISTENER_FD 3
#define CHANNEL_SOCKETS_FD 4

#define RELAY_TOKEN_HEADER "X-Postern-Token"

/* A published port's link is http://open.SITE:PORT/?postern_token=TOKEN, or has an address for that name. */
#define RELAY_LINK_PREFIX "open."
#define RELAY_LINK_PARAMETER "postern_token="

/* The fields of a message that carries a policy. NULL when memory runs out. */
json_t *channel_write_policy(const struct policy *policy);

/* From such a message. On success the caller frees the policy. */
MUST_USE bool channel_read_policy(const json_t *message, struct policy *policy, struct error *error);

/* From one of such a message's `secrets`, or from a `secret` message. */
MUST_USE bool channel_read_secret(const json_t *fields, struct secrets *secrets, struct error *error);

/* After channel_read_policy, for a supervisor: the secrets' files and commands. A sidecar ignores them. */
void channel_read_sources(const json_t *message, struct secrets *secrets);
