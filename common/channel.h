/*
 * The channel between a supervisor and its sidecar: JSON Lines on the sidecar's standard streams.
 *
 * To the sidecar, by `type`:
 *     setup     first: `v`, `name`, `instance`, `network`, `refuse`, and perhaps `listen` and `relay`
 *     written   `bytes` of the sidecar's output are in the log, so the connections that wait for them may go
 *     sync      asks for `synced` with the same `id`
 *
 * From the sidecar: audit records, and `synced`, which follows every record that was due before it.
 */
#pragma once

#include "policy/policy.h"

#include <jansson.h>

#define CHANNEL_VERSION 1

/* Without `listen`, the sidecar inherits its listener. Without `relay.host`, it gets sockets from inside. */
#define CHANNEL_LISTENER_FD 3
#define CHANNEL_SOCKETS_FD 4

#define PUBLISHED_PORTS_MAX 16
#define RELAY_TOKEN_HEADER "X-Postern-Token"

/* The `network` block that reads back as this policy. NULL when memory runs out. */
json_t *channel_network_block(const struct policy *policy);
