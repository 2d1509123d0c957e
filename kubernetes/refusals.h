/* What would let a pod get round its firewall, or at its sidecar's secrets. Each cause is added, with its
 * cure. */
#pragma once

#include "base/error.h"
#include "kubernetes/pod_json.h"

/* What only the sidecar may have. */
struct sidecar_rights {
    json_int_t uid;
    struct string_list secrets; /* the names of Secrets */
};

/* For a spec without Postern's own containers and volumes. It does not look at the containers. */
void refusals_check_spec(const json_t *spec, const struct sidecar_rights *rights, struct error *error);

void refusals_check_container(const json_t *spec, const json_t *container,
                              const struct sidecar_rights *rights, struct error *error);
