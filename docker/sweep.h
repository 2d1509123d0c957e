/*
 * Finds containers, networks and volumes by their labels, and removes them.
 */
#pragma once

#include "base/error.h"
#include "docker/engine.h"

/* What tells this state folder's sandboxes from anyone else's on the same engine. It is made on first use. */
const char *sweep_owner(struct error *error);

/* Whether this state folder has ever had a Docker sandbox. */
bool sweep_has_owner(void);

/* Removes all that an instance has. */
MUST_USE bool sweep_instance(const struct engine *engine, const char *instance, struct error *error);

/* Removes all that is ours and belongs to no live instance. */
MUST_USE bool sweep_dead(const struct engine *engine, size_t *removed, struct error *error);
