#include "sandbox/files/workspace.h"

#include "program/message.h"
#include "sandbox/state.h"
#include "system/child.h"
#include "system/path.h"

#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool workspace_is_private(const char *path)
{
    return path && path[0] && strcmp(path_parent(path), state_workspace_folder()) == 0;
}

const char *workspace_target(const struct spec *spec)
{
    if (spec->settings.has_deerflow_layout)
        return DEERFLOW_FOLDER;
    return spec->is_for_one_command && !spec->image && !spec->has_private_workspace ? spec->workspace
                                                                                    : WORKSPACE_TARGET;
}

/* Another user, whom --user names, must be able to write there. The state folder keeps everyone else out. */
static bool make_folder(const struct spec *spec, const char *path)
{
    struct stat status;

    if (mkdir(path, 0777) == 0)
        return !spec->user || !spec->has_private_workspace || chmod(path, 0777) == 0;
    if (errno == EEXIST && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    message("cannot make the folder %s: %s", path,
            errno == EEXIST ? "a link or a file is in its place" : strerror(errno));
    return false;
}

static bool mount_part(struct spec *spec, const char *source, const char *target, enum mount_access access)
{
    if (!spec->has_private_workspace)
        return mounts_add(&spec->mounts, source, target, access);
    mounts_append(&spec->mounts, (struct mount){source, target, access, .is_private = true});
    return true;
}

static bool mount_deerflow_layout(struct spec *spec)
{
    static const char *const names[] = {"uploads", "workspace", "outputs"};

    spec->working_folder = DEERFLOW_FOLDER "/workspace";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *source = arena_format("%s/%s", spec->workspace, names[i]);
        if (!make_folder(spec, source) ||
            !mount_part(spec, source, arena_format(DEERFLOW_FOLDER "/%s", names[i]),
                        i == 0 ? MOUNT_READ_ONLY : MOUNT_WRITABLE))
            return false;
    }
    return true;
}

/* Only a local `run` keeps the folder's own path, so that what it prints and stores fits the host too. */
bool workspace_mount(struct spec *spec, const char *path)
{
    struct stat status;

    spec->workspace = path ? path_real(path)
                           : arena_format("%s/%s-%.8s", state_workspace_folder(), spec->identity.sandbox,
                                          spec->identity.instance.text);
    if (path && (!spec->workspace || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))) {
        message("cannot use the workspace \"%s\": %s", path,
                spec->workspace ? "it is not a folder" : strerror(errno));
        return false;
    }
    spec->has_private_workspace = !path;
    if (!path && !(path_make_folder(state_workspace_folder()) && make_folder(spec, spec->workspace)))
        return false;
    if (spec->settings.has_deerflow_layout)
        return mount_deerflow_layout(spec);
    spec->working_folder = workspace_target(spec);
    return mount_part(spec, path ? path : spec->workspace,
                      spec->working_folder == spec->workspace ? NULL : spec->working_folder, MOUNT_WRITABLE);
}

static int stop_at_a_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)path;
    (void)status;
    return kind != FTW_D || place->level > 1;
}

bool workspace_tidy(const char *path)
{
    if (!workspace_is_private(path) || rmdir(path) == 0 || errno == ENOENT)
        return false;
    return nftw(path, stop_at_a_file, 4, FTW_PHYS) != 0 || !workspace_discard(path);
}

/*
 * A sandbox can leave folders without permissions, or nested deeper than a path can say. coreutils copes with
 * both.
 */
bool workspace_discard(const char *path)
{
    struct string_list commands[2] = {0};
    struct child_result result = {0};

    INVARIANT(workspace_is_private(path));
    STRING_LIST_ADD(&commands[0], "/bin/chmod", "-R", "u+rwX", path);
    STRING_LIST_ADD(&commands[1], "/bin/rm", "-rf", path);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        result = child_run(commands[i], NULL);
    if (result.status != 0)
        message("cannot remove all of %s: %.300s", path, result.errors);
    return result.status == 0;
}
