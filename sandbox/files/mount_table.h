/*
 * A sandbox's mounts in its record, for the file calls of other processes. Paths are percent-encoded, as JSON
 * is UTF-8.
 */
#pragma once

#include "sandbox/files/mounts.h"
#include "system/lines.h"

struct mount_table {
    struct mounts mounts;
    const char *working_folder;
};

json_t *mount_table_write(const struct mounts *mounts, const char *working_folder);
struct mount_table mount_table_read(const json_t *view);
