#include "sandbox/files/workspace.h"

#include "base/notice.h"
#include "system/child.h"
#include "system/path.h"
#include "system/reserve.h"
#include "system/state_folder.h"

#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool workspace_is_private(const char *path)
{
    return path && path[0] && strcmp(path_parent(path), state_folder_for_workspaces()) == 0;
}

const char *workspace_target(const struct spec *spec)
{
    if (spec->settings.layout == LAYOUT_DEERFLOW)
        return DEERFLOW_FOLDER;
    return spec->is_for_one_command && !spec->image && !spec->has_private_workspace ? spec->workspace
                                                                                    : WORKSPACE_TARGET;
}

/* Another user, whom --user names, must be able to write there. The state folder keeps everyone else out. */
static bool make_folder(const struct spec *spec, const char *path, struct error *error)
{
    struct stat status;
    int result;

    while ((result = mkdir(path, 0777)) != 0 && spec->has_private_workspace && reserve_release())
        continue;
    if (result == 0)
        return !spec->settings.user || !spec->has_private_workspace || chmod(path, 0777) == 0;
    if (errno == EEXIST && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    return error_add(error, "cannot make the folder %s: %s", path,
                     errno == EEXIST ? "a link or a file is in its place" : strerror(errno));
}

static bool mount_part(struct spec *spec, const char *source, const char *target, enum mount_access access,
                       struct error *error)
{
    if (!spec->has_private_workspace)
        return mounts_add(&spec->mounts, source, target, access, error);
    mounts_append(&spec->mounts, (struct mount){source, target, access, .is_private = true});
    return true;
}

static bool mount_deerflow_layout(struct spec *spec, struct error *error)
{
    static const char *const names[] = {"uploads", "workspace", "outputs"};

    spec->working_folder = DEERFLOW_FOLDER "/workspace";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *source = arena_format("%s/%s", spec->workspace, names[i]);
        if (!make_folder(spec, source, error) ||
            !mount_part(spec, source, arena_format(DEERFLOW_FOLDER "/%s", names[i]),
                        i == 0 ? MOUNT_READ_ONLY : MOUNT_WRITABLE, error))
            return false;
    }
    return true;
}

/* Only a local `run` keeps the folder's own path, so that what it prints and stores fits the host too. */
bool workspace_mount(struct spec *spec, const char *path, struct error *error)
{
    struct stat status;

    spec->workspace = path ? path_real(path)
                           : arena_format("%s/%s-%.8s", state_folder_for_workspaces(), spec->identity.sandbox,
                                          spec->identity.instance.text);
    if (path && (!spec->workspace || stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return error_add(error, "cannot use the workspace \"%s\": %s", path,
                         spec->workspace ? "it is not a folder" : strerror(errno));
    spec->has_private_workspace = !path;
    if (!path &&
        !(path_make_folder(state_folder_for_workspaces()) && make_folder(spec, spec->workspace, error)))
        return false;
    if (spec->settings.layout == LAYOUT_DEERFLOW)
        return mount_deerflow_layout(spec, error);
    spec->working_folder = workspace_target(spec);
    return mount_part(spec, path ? path : spec->workspace,
                      spec->working_folder == spec->workspace ? NULL : spec->working_folder, MOUNT_WRITABLE,
                      error);
}

static int stop_at_a_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)path;
    (void)status;
    return kind != FTW_D || place->level > 1;
}

/* A sandbox can leave folders without permissions, or nested deeper than a path can say. coreutils copes with
 * both. */
static bool discard(const char *path, struct error *error)
{
    struct string_list commands[2] = {0};
    struct child_result result = {0};

    INVARIANT(workspace_is_private(path));
    STRING_LIST_ADD(&commands[0], "/bin/chmod", "-R", "u+rwX", path);
    STRING_LIST_ADD(&commands[1], "/bin/rm", "-rf", path);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        result = child_run(commands[i], NULL);
    if (result.status != 0)
        error_add(error, "cannot remove all of %s: %.300s", path, result.errors);
    return result.status == 0;
}

bool workspace_tidy(const char *path)
{
    struct error ignored = {0};

    if (!workspace_is_private(path) || rmdir(path) == 0 || errno == ENOENT)
        return false;
    bool stays = nftw(path, stop_at_a_file, 4, FTW_PHYS) != 0 || !discard(path, &ignored);

    error_clear(&ignored);
    return stays;
}

void workspace_keep(const char *path)
{
    if (workspace_tidy(path))
        notice("its workspace stays at %s", path);
}

bool workspace_discard(const char *path, struct error *error)
{
    if (workspace_is_private(path))
        return discard(path, error);
    notice("its workspace is a folder of your own, and stays at %s", path);
    return true;
}
