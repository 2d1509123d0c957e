/* Changes to a running sandbox's mounts, from outside it. `mounts` is a descriptor of its mount namespace. */
#pragma once

#include "sandbox/files/scratch.h"

/* Both paths are the sandbox's. */
bool mount_namespace_cover(int mounts, const char *stand_in, const char *target);

/* Gives each tmpfs its size, which bubblewrap can do only from version 0.7. */
MUST_USE bool mount_namespace_resize(int mounts, const struct scratch_folder *folders, size_t count,
                                     struct error *error);
