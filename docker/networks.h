/* A sandbox's two networks, on subnets of eight addresses: the engine's own pools hold only 31 networks. */
#pragma once

#include "docker/layout.h"

/* Says why it fails. */
MUST_USE bool networks_create(struct layout *layout);

/* Returns whether both were there, and are gone. */
bool networks_remove(const struct layout *layout);
