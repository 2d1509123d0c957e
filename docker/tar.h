/*
 * Writes a tar archive, the same for the same files. Each call is false with errno set.
 */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <stdbool.h>

/* Exactly one of `source`, `link` and `content` is set, or for a folder, none. */
struct tar_entry {
    const char *path; /* absolute */
    unsigned mode;
    const char *source;
    const char *link;
    struct slice content;
    bool is_the_users; /* and not root's */
};

/* `archive` is a regular file. */
MUST_USE bool tar_add(int archive, struct tar_entry entry);

/* Leaves it at its start. */
MUST_USE bool tar_finish(int archive);
