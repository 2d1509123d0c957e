/* Sandboxes in containers, on Docker Engine 20.10 and later. layout.h shows what one is made of. */
#pragma once

#include "sandbox/backend.h"

extern const struct backend docker_backend;
