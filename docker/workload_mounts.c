#include "docker/workload_mounts.h"

#include "docker/workload_limits.h"
#include "sandbox/files/scratch.h"

#include <inttypes.h>
#include <string.h>

void workload_mounts_bind(json_t *host_config, const char *source, const char *target, bool is_writable)
{
    json_array_append_new(json_object_get(host_config, "Mounts"),
                          json_pack("{ss so so sb}", "Type", "bind", "Source", engine_text(source), "Target",
                                    engine_text(target), "ReadOnly", !is_writable));
}

/* `size` is 0 for the engine's default. Podman knows no uid option, and has U for it. */
static void add_tmpfs(const struct layout *layout, json_t *host_config, const char *target, uint64_t size,
                      const char *mode)
{
    const struct user_ids *ids = &layout->user.ids;
    const char *owner =
        layout->facts.is_podman ? "U,notmpcopyup" : arena_format("uid=%u,gid=%u", ids->uid, ids->gid);

    json_object_set_new(json_object_get(host_config, "Tmpfs"), target,
                        json_sprintf("exec,nosuid,nodev,mode=%s,%s,size=%" PRIu64, mode, owner, size));
}

static bool is_mounted(const struct spec *spec, const char *target)
{
    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (strcmp(spec->mounts.items[i].target, target) == 0)
            return true;
    }
    return false;
}

/* Without a limit of the operator's, /tmp stays on the disk. /run always does: images keep folders there. */
static void add_scratch_folders(const struct layout *layout, json_t *host_config)
{
    struct scratch_folders scratch = scratch_folders_of(layout->spec, SANDBOX_HOME);

    for (const struct scratch_folder *folder = scratch.items;
         folder < scratch.items + COUNT_OF(scratch.items); folder++) {
        bool is_home = strcmp(folder->path, SANDBOX_HOME) == 0;

        if (is_mounted(layout->spec, folder->path) || strcmp(folder->path, "/run") == 0 ||
            (is_home && layout->user.has_root_capabilities))
            continue;
        if (strcmp(folder->path, "/dev/shm") == 0)
            json_object_set_new(
                host_config, "ShmSize",
                json_integer((json_int_t)(folder->size ? folder->size : WORKLOAD_DEFAULT_MEMORY / 4)));
        else if (is_home)
            add_tmpfs(layout, host_config, folder->path,
                      folder->size ? folder->size : WORKLOAD_DEFAULT_MEMORY / 2, "755");
        else if (folder->size)
            add_tmpfs(layout, host_config, folder->path, folder->size, "1777");
    }
}

void workload_mounts_add(const struct layout *layout, json_t *host_config)
{
    const struct mounts *mounts = &layout->spec->mounts;

    json_object_set_new(host_config, "Tmpfs", json_object());
    for (const struct mount *mount = mounts->items; mount < mounts->items + mounts->count; mount++) {
        const char *shown = mount->access == MOUNT_HIDDEN ? mount->stand_in : mount->source;

        if (mount->access == MOUNT_TMPFS)
            add_tmpfs(layout, host_config, mount->target, mount->size, "755");
        else
            workload_mounts_bind(host_config, shown ? host_path(&layout->host, shown) : "/dev/null",
                                 mount->target, mount->access == MOUNT_WRITABLE);
    }
    add_scratch_folders(layout, host_config);
}
