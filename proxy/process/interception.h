/* What the sidecar needs before it can open TLS: an authority, trusted certificates, and the secrets' values.
 */
#pragma once

#include "proxy/process/options.h"
#include "proxy/proxy.h"

/* For a sidecar that runs alone: reads the secrets' files, and chooses placeholders. `before` may be NULL. */
MUST_USE bool interception_load_secrets(struct policy *policy, const struct policy *before,
                                        struct error *error);

/* Gives the proxy its TLS contexts, if it lacks them and this policy or --ca-output needs them. */
MUST_USE bool interception_prepare(struct proxy *proxy, const struct policy *policy,
                                   const struct options *options, struct error *error);

/* For a sidecar that runs alone: tells the operator what clients need. */
void interception_announce(const struct policy *policy, const struct options *options);

/* Reads the secrets' files every half second, for as long as the policy has any. The timer's data is the
 * proxy. */
void interception_watch_files(uv_timer_t *timer);
