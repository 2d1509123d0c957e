/* The files that a local sandbox sees, as bwrap's arguments. */
#pragma once

#include "base/error.h"
#include "sandbox/files/scratch.h"

/* The caller's own path, so that tools that remember it keep working. What is there is fresh. */
const char *view_home(void);

bool view_is_system(const char *path);

struct view {
    struct scratch_folder *sized; /* each tmpfs that has yet to be given its size */
    size_t sized_count;
};

/* Appends to `argv`, and to `fds` a descriptor for each mount, which the caller closes. */
MUST_USE bool view_build(const struct spec *spec, struct view *view, struct string_list *argv, int *fds,
                         size_t *fd_count, struct error *error);
