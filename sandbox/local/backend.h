/* Sandboxes on bubblewrap: no Docker, no root, and no network device but loopback. */
#pragma once

#include "sandbox/backend.h"

extern const struct backend local_backend;
