/*
 * Finds containers, networks and volumes by their labels, and removes them. Each function says why it fails.
 */
#pragma once

#include "docker/engine.h"

/* What tells this state folder's sandboxes from anyone else's on the same engine. It is made on first use. */
const char *sweep_owner(void);

/* Whether this state folder has ever had a Docker sandbox. */
bool sweep_has_owner(void);

/* Removes all that an instance has. */
MUST_USE bool sweep_instance(const char *instance);

/* Removes all that is ours and belongs to no live instance. */
MUST_USE bool sweep_dead(size_t *removed);
