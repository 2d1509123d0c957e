/* The workload's `resources`, as far as the engine's cgroups can hold them. */
#pragma once

#include "docker/layout.h"

/* DeerFlow's. */
#define WORKLOAD_DEFAULT_MEMORY (2048 * (uint64_t)MIB)

/* Adds those limits to a HostConfig that the engine can hold. 0 leaves one out. */
void workload_limits_set(const struct engine_facts *facts, json_t *host_config, struct resources limits);

/* What was asked for, or else the defaults. */
struct resources workload_limits_of(const struct layout *layout);

/* Gives a notice of each limit that was asked for, and is weaker or missing. */
void workload_limits_warn(const struct layout *layout);
