/* The workload's mounts and folders in memory, in the API's terms. */
#pragma once

#include "docker/layout.h"

/* Both add to a HostConfig that has the list Mounts. `source` is the engine's name for the path. */
void workload_mounts_bind(json_t *host_config, const char *source, const char *target, bool is_writable);
void workload_mounts_add(const struct layout *layout, json_t *host_config);
