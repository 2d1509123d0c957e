#include "launcher/surroundings/surroundings.h"

#include "config/config.h"
#include "git/mirror.h"
#include "init/protocol.h"
#include "launcher/surroundings/git_mounts.h"
#include "launcher/surroundings/git_settings.h"
#include "launcher/surroundings/hidden_files.h"
#include "launcher/surroundings/locality.h"
#include "launcher/surroundings/ssh_access.h"
#include "system/path.h"

#include <sys/stat.h>

/* An engine would make a missing one, as root. */
static bool choose_working_folder(struct spec *spec, struct error *error)
{
    const char *given = spec->settings.workdir;
    struct stat status;

    if (!given)
        return true;
    if (config_is_in_home(slice_of(given)))
        given = arena_format("%s%s", spec->home, given + 1);
    spec->working_folder =
        path_tidy(arena_format("%s/%s", given[0] == '/' ? "" : spec->working_folder, given));

    const struct mount *mount = mounts_showing_at(&spec->mounts, spec->working_folder);
    if (!mount || mount->access == MOUNT_TMPFS || mount->git_folder ||
        (stat(path_moved(spec->working_folder, mount->target, mount->source), &status) == 0 &&
         S_ISDIR(status.st_mode)))
        return true;
    return error_add(error, "cannot start in \"%s\": the sandbox has no folder %s", given,
                     spec->working_folder);
}

bool surroundings_plan(struct sandbox *sandbox, struct error *error)
{
    struct spec *spec = sandbox->spec;
    const char *folder = state_supplied_folder(spec->identity.instance.text);
    struct string_list hidden = {0};

    spec->supplied.folder = sandbox->backend->can_mount(sandbox, folder) ? folder : NULL;
    git_mounts_show_checkout(spec);
    if (!hidden_files_plan(spec, &hidden, error) || !ssh_access_plan(spec, error))
        return false;
    git_mounts_plan(sandbox);
    git_settings_supply(spec, hidden);
    locality_supply(spec);
    if (spec->supplied.count > 0)
        mounts_append(&spec->mounts,
                      (struct mount){folder, SUPPLIED_FOLDER, MOUNT_READ_ONLY, .is_implied = true});
    return choose_working_folder(spec, error);
}

bool surroundings_make(const struct spec *spec, struct error *error)
{
    if (spec->git_plan_count > 0)
        git_mirror_recover();
    for (size_t i = 0; i < spec->git_plan_count; i++) {
        if (!git_mirror_make(spec->identity.instance.text, i, &spec->git_plans[i], error))
            return false;
    }
    return supplied_write(&spec->supplied, error);
}
