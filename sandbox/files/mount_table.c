#include "sandbox/files/mount_table.h"

static const char *const access_words[] = {
    [MOUNT_WRITABLE] = "writable",
    [MOUNT_READ_ONLY] = "read_only",
    [MOUNT_HIDDEN] = "hidden",
    [MOUNT_TMPFS] = "tmpfs",
};

json_t *mount_table_write(const struct mount_table *table)
{
    json_t *list = json_array();

    for (size_t i = 0; i < table->mounts.count; i++) {
        const struct mount *mount = &table->mounts.items[i];

        /* clang-format off */
        list = json_append_or_fail(list, json_pack("{so so ss sb so* so*}",
            "source", json_from_bytes(mount->source),
            "target", json_from_bytes(mount->target),
            "access", access_words[mount->access],
            "guard", mount->is_guard,
            "policy_file", mount->is_policy_file ? json_true() : NULL,
            "git_folder", mount->git_folder ? json_from_bytes(mount->git_folder) : NULL));
        /* clang-format on */
    }
    return json_pack("{so so}", "mounts", list, "working_folder", json_from_bytes(table->working_folder));
}

static const char *read_path(const json_t *object, const char *key)
{
    const char *path = json_to_bytes(json_object_get(object, key));

    return path[0] ? path : "/";
}

struct mount_table mount_table_read(const json_t *object)
{
    const json_t *list = json_object_get(object, "mounts");
    struct mount_table table = {.working_folder = read_path(object, "working_folder")};

    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        struct mount mount = {.source = read_path(item, "source"),
                              .target = read_path(item, "target"),
                              .is_guard = json_is_true(json_object_get(item, "guard")),
                              .is_policy_file = json_is_true(json_object_get(item, "policy_file")),
                              .git_folder =
                                  json_object_get(item, "git_folder") ? read_path(item, "git_folder") : NULL};

        while (mount.access < MOUNT_TMPFS &&
               strcmp(access_words[mount.access], json_text(item, "access")) != 0)
            mount.access++;
        mounts_append(&table.mounts, mount);
    }
    return table;
}
