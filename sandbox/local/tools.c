#include "sandbox/local/tools.h"

#include "sandbox/local/view.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <string.h>

/*
 * Credentials lie beside a tool's programs (.cargo/credentials.toml, etc/npmrc, .local/share), so its folder
 * is never mounted whole. These are the neighbours of a bin or shims folder that hold code.
 */
static const char *const neighbours[] = {
    "bin",     "lib",     "lib64",   "libexec",    "include",    "versions",
    "version", "plugins", "pyenv.d", "pyvenv.cfg", "conda-meta", "ssl/cacert.pem",
};

/* What more the tools in a folder of the home need. */
static const char *const companions[][2] = {
    {".cargo/bin", ".rustup/toolchains"},     {".cargo/bin", ".rustup/settings.toml"},
    {".local/bin", ".local/pipx/venvs"},      {".local/bin", ".local/share/pipx/venvs"},
    {".local/bin", ".local/pipx/shared"},     {".local/bin", ".local/share/pipx/shared"},
    {".local/bin", ".local/share/uv/python"}, {".local/bin", ".local/share/uv/tools"},
};

static bool is_private(const char *path)
{
    struct private_folders private = state_folder_and_other_private();

    for (size_t i = 0; i < private.count; i++) {
        if (path_is_within(private.items[i].path, path))
            return true;
    }
    return path_is_within(path, state_folder()) || path_is_within("/tmp", path);
}

/* Returns whether the sandbox will see it. */
static bool offer(struct mounts *mounts, const char *path)
{
    const char *real = path_real(path);

    if (!real || is_private(real))
        return false;
    if (view_is_system(path) && !(view_is_system(view_home()) && path_is_within(path, view_home())))
        return true;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (path_is_within(path, mount->target) && strcmp(mount->source, mount->target) == 0)
            return true;
        /* A sandbox may have written this, and a link there could lead anywhere. */
        if (mount->access == MOUNT_WRITABLE && path_is_within(path, mount->source) && strcmp(real, path) != 0)
            return false;
        if (strcmp(mount->target, path) == 0)
            return true;
    }
    mounts_append(mounts, (struct mount){real, path, MOUNT_READ_ONLY});
    return true;
}

static void offer_with_needs(struct mounts *mounts, const char *folder)
{
    const char *name = strrchr(folder, '/');
    const char *parent = path_parent(folder);

    if ((strcmp(name, "/bin") != 0 && strcmp(name, "/shims") != 0) || strcmp(parent, view_home()) == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        offer(mounts, path_tidy(arena_format("%s/%s", parent, neighbours[i])));
    for (size_t i = 0; i < COUNT_OF(companions); i++) {
        if (strcmp(folder, arena_format("%s/%s", view_home(), companions[i][0])) == 0)
            offer(mounts, arena_format("%s/%s", view_home(), companions[i][1]));
    }
}

const char *tools_mount(struct mounts *mounts)
{
    const char *folders = getenv("PATH");
    struct string_list path = {0};

    for (struct slice rest = slice_of(folders ? folders : ""); rest.length > 0;) {
        const char *entry = arena_copy(slice_cut(&rest, ':'));
        const char *folder = path_tidy(entry);

        if (entry[0] != '/' || !offer(mounts, folder))
            continue;
        STRING_LIST_ADD(&path, folder);
        offer_with_needs(mounts, folder);
    }
    STRING_LIST_ADD(&path, SYSTEM_PATH);
    return string_list_join(path, ":");
}
