/* Puts a pod behind the firewall and the sidecar. `postern inject` and the webhook share this. */
#pragma once

#include "kubernetes/own_containers.h"
#include "kubernetes/refusals.h"

/* The sidecar's user ID, or 0 if the pod has not been injected. No update of a pod can change that. */
json_int_t injection_sidecar_uid(const json_t *pod);

/*
 * `pod` has `metadata` and `spec`, and may be a template. Whatever an earlier injection has added is
 * replaced. A `uid` of 0 chooses one at random, so that no image can have been built to run as that user. On
 * failure the pod may be half changed.
 */
MUST_USE bool injection_apply(json_t *pod, const struct injection_settings *settings, json_int_t uid,
                              struct string_list *warnings, struct error *error);

/* For the ephemeral containers of an injected pod, from the index `first` on. */
MUST_USE bool injection_apply_to_ephemeral(json_t *pod, size_t first, struct error *error);
