/* A sandbox's mounts as its state file has them, for the file calls of other processes. */
#pragma once

#include "base/json.h"
#include "sandbox/files/mounts.h"

struct mount_table {
    struct mounts mounts;
    const char *working_folder;
};

json_t *mount_table_write(const struct mount_table *table);
struct mount_table mount_table_read(const json_t *object);
