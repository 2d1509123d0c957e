/*
 * Gives a running sandbox another policy. A file in memory goes to its supervisor with the policy, and comes
 * back with `error`, or with the `network` blocks `before` and `after`.
 */
#pragma once

#include "sandbox/backend.h"

/* For `postern reload`. `path` is the policy's file, or NULL. Returns what came back, or says why not. */
json_t *reloading_ask(const json_t *record, const struct policy *policy, const char *path);

/* In the supervisor. `lost_guard` is guard_watch's. Returns whether the policy has gone to the sidecar. */
bool reloading_serve(struct sandbox *sandbox, int file, const char *lost_guard);
