/* A sandbox's two networks, on subnets of eight addresses: the engine's own pools hold only 31 networks. */
#pragma once

#include "base/error.h"
#include "docker/layout.h"

MUST_USE bool networks_create(struct layout *layout, struct error *error);
