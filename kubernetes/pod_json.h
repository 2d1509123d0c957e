/* Reads and changes a pod as JSON. Whatever is missing, or of another type, reads as empty. */
#pragma once

#include "base/json.h"

/* Postern's containers, and the start of its volumes' names. */
#define FIREWALL_CONTAINER "postern-firewall"
#define SIDECAR_CONTAINER "postern"
#define VOLUME_PREFIX "postern-"
#define TRUST_VOLUME VOLUME_PREFIX "trust"
#define SECRETS_VOLUME VOLUME_PREFIX "secrets"

#define POLICY_ANNOTATION "postern.org/policy"
#define SECRETS_ANNOTATION "postern.org/secrets"
#define INJECTED_LABEL "postern.org/injected"

#define POD_JSON_EACH(item, list) \
    for (size_t item##_index = 0; ((item) = json_array_get(list, item##_index)); item##_index++)

/* `path` is keys with dots between them. */
json_t *pod_json_at(const json_t *object, const char *path);
const char *pod_json_text(const json_t *object, const char *path);

/* The member, which is made first if it is missing or null. NULL if it has another type. */
json_t *pod_json_object(json_t *parent, const char *key);
json_t *pod_json_array(json_t *parent, const char *key);

/* The item whose `key` is `value`, or NULL. */
json_t *pod_json_find(const json_t *list, const char *key, const char *value);

/* A key of securityContext: the container's, or else the pod's. */
json_t *pod_json_security(const json_t *spec, const json_t *container, const char *path);
