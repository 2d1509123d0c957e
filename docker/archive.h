/*
 * Writes an image's files as a tar archive, the same for the same programs. Each call is false with errno
 * set.
 */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* Exactly one of `source`, `link` and `content` is set, or for a folder, none. */
struct archive_entry {
    const char *path; /* absolute */
    unsigned mode;
    const char *source;
    const char *link;
    const char *content;
    bool is_the_users; /* and not root's */
};

/* `archive` is a regular file. */
MUST_USE bool archive_add(int archive, struct archive_entry entry);

/* Leaves it at its start. */
MUST_USE bool archive_finish(int archive);
