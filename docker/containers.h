/* What each container is asked to be. Each one ends, and is removed, when its standard input does. */
#pragma once

#include "docker/layout.h"

/* The engine fills it from the holder's image. It is how init gets into the workload's, wherever that runs.
 */
struct engine_call containers_create_volume(const struct layout *layout);

/* It joins the engine's own bridge, and only waits. docs/engines.md says why rootless Podman 4 needs it. */
struct engine_call containers_create_keepalive(const struct layout *layout);

/* After the volume. */
struct engine_call containers_create_holder(const struct layout *layout);

/* These two come after the holder. Every mount must have a host_path. */
struct engine_call containers_create_sidecar(const struct layout *layout);
struct engine_call containers_create_workload(const struct layout *layout);

/* Once it runs, and before any command does. An image in which this fails goes on without. */
struct child containers_settle_workload(const struct layout *layout);
