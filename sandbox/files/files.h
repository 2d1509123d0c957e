/*
 * Reads, writes and lists the files that a sandbox shares with the host. Each call is logged before it is
 * made.
 */
#pragma once

#include "sandbox/files/file_path.h"
#include "sandbox/operation.h"

#include <sys/stat.h>

/* Each function returns NULL, or why it failed, in words that show nothing of the host. */

/* Gives a regular file, and its size now: it may be growing for ever. The caller closes it. */
MUST_USE const char *files_open(const json_t *record, const char *path, int *fd, uint64_t *size);

/* Makes the parents, and replaces the file in one step with all that `source` gives. */
MUST_USE const char *files_write(const json_t *record, const char *path, int source);

struct file_entry {
    const char *name;
    const char *type; /* file, directory, link or other */
    const char *link; /* its target; empty for other types */
    uint64_t size;
    time_t modified;
};

typedef void file_entry_taker(const struct file_entry *entry, void *context);

/* In byte order. A folder that only leads to mounts, such as /mnt, has just those. */
MUST_USE const char *files_list(const json_t *record, const char *path, file_entry_taker *take,
                                void *context);

/* Copies up to `most` bytes. False with errno set. */
MUST_USE bool files_copy(int from, int to, uint64_t most);
