/* The `docker create` of each container. Each one ends, and is removed, when its standard input does. */
#pragma once

#include "docker/layout.h"

struct child containers_create_holder(const struct layout *layout);

/* After the holder's, if there is an inside link. */
struct child containers_create_sidecar(const struct layout *layout);

/* After the holder's. Every mount must have a host_path. */
struct child containers_create_workload(const struct layout *layout);

/* Once it runs, and before any command does. An image in which this fails goes on without. */
void containers_settle_workload(const struct layout *layout);
