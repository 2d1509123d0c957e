/*
 * Reads, writes and lists the files that a sandbox shares with the host. Each call is logged before it is
 * made. No error shows anything of the host.
 */
#pragma once

#include "sandbox/state.h"

#include <time.h>

/* Gives a regular file, which the caller closes, and its size now: it may be growing for ever. -1 on failure.
 */
int files_open(const struct sandbox_state *state, const char *path, uint64_t *size, struct error *error);

/* Makes the parents, and replaces the file in one step with all that `source` gives. */
MUST_USE bool files_write(const struct sandbox_state *state, const char *path, int source,
                          struct error *error);

struct file_entry {
    const char *name;
    const char *type; /* file, directory, link or other */
    const char *link; /* its target; empty for other types */
    uint64_t size;
    time_t modified;
};

typedef void file_entry_handler(const struct file_entry *entry, void *context);

/* In byte order. A folder that only leads to mounts, such as /mnt, has just those. */
MUST_USE bool files_list(const struct sandbox_state *state, const char *path, file_entry_handler *take,
                         void *context, struct error *error);

/* Copies up to `most` bytes. False with errno set. */
MUST_USE bool files_copy(int from, int to, uint64_t most);
