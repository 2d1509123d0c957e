/* What a container of the user's gets: fewer privileges, and the variables and files that lead its clients to
 * the sidecar. */
#pragma once

#include "kubernetes/pod_json.h"

/* A variable that it sets itself stays. `secrets` are the variables that hold placeholders. False if a key
 * has a wrong type. */
MUST_USE bool workload_adapt(const json_t *spec, json_t *container, struct string_list secrets);

/* Adds words like tcp/8080: for its ports, and those that its probes and hooks name. */
void workload_list_ports(const json_t *container, struct string_list *ports);
