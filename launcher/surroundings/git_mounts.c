#include "launcher/surroundings/git_mounts.h"

#include "base/notice.h"
#include "git/layout.h"
#include "git/mirror.h"
#include "launcher/host_programs.h"
#include "sandbox/local/view.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#define STORES_FOLDER "/.postern-git"
#define STORES_MAX 100 /* the objects of any more are copied */

static struct git_folder folder_at(const char *path)
{
    return (struct git_folder){path, ""};
}

static bool is_own(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && (status.st_uid == getuid() || getuid() == 0);
}

static bool is_seen(const struct spec *spec, const char *path, enum mount_access access)
{
    return mounts_places_of(&spec->mounts, path, access).count > 0;
}

/* Git's files hold the host's paths. Returns whether the folder shows at its own. */
static bool show_at_own_path(struct spec *spec, const char *folder, enum mount_access access)
{
    struct error error = {0};

    if (string_list_has(mounts_places_of(&spec->mounts, folder, access), folder))
        return true;
    if (!mounts_add(&spec->mounts, folder, NULL, access, &error)) {
        error_clear(&error);
        return false;
    }
    spec->mounts.items[spec->mounts.count - 1].is_implied = true;
    return true;
}

static bool is_plain(const struct git_layout *layout)
{
    return layout->dot_git == GIT_AT_FOLDER && layout->folder == layout->common;
}

/* A sandbox that wrote the .git must not get another of the user's repositories by it. */
static bool may_reach_out(const struct spec *spec, const struct git_layout *layout)
{
    return !spec->settings.is_workspace_only && is_own(layout->common) &&
           !path_is_within(layout->common, state_folder()) &&
           (is_plain(layout) || path_is_within(layout->common, layout->top) ||
            git_layout_is_confirmed(layout));
}

static bool is_interactive(const struct spec *spec)
{
    return spec->is_for_one_command && isatty(STDERR_FILENO);
}

/* The checkout whose git the workspace gets. All zeros for none. */
static struct git_layout checkout_of(const struct spec *spec)
{
    struct git_layout layout = git_layout_around(spec->workspace);

    if (spec->has_private_workspace || spec->settings.layout != LAYOUT_PLAIN || !layout.folder)
        return (struct git_layout){0};
    if (strcmp(layout.top, spec->workspace) == 0)
        return path_is_within(layout.common, layout.top) || may_reach_out(spec, &layout)
                   ? layout
                   : (struct git_layout){0};
    return may_reach_out(spec, &layout) && git_layout_tracks(&layout, spec->workspace)
               ? layout
               : (struct git_layout){0};
}

static void explain_missing_git(const struct spec *spec)
{
    struct git_layout layout = git_layout_around(spec->workspace);

    if (!layout.folder || spec->has_private_workspace || spec->settings.is_workspace_only ||
        is_seen(spec, layout.common, MOUNT_WRITABLE) || is_seen(spec, layout.common, MOUNT_READ_ONLY))
        return;
    if (strcmp(layout.top, spec->workspace) == 0)
        notice("git will not work: .git leads to %s, which does not show that this work tree is its own. If "
               "it is, "
               "add --mount %s:%s",
               layout.common, layout.common, layout.common);
    else if ((is_interactive(spec) || spec->works_at_own_path) && !path_is_within(view_home(), layout.top))
        notice(
            "git will not work, as it tracks nothing in this folder. For the whole checkout: --workspace %s",
            layout.top);
}

void git_mounts_show_checkout(struct spec *spec)
{
    struct git_layout layout = checkout_of(spec);

    if (spec->works_at_own_path && show_at_own_path(spec, spec->workspace, MOUNT_WRITABLE))
        spec->working_folder = spec->workspace;
    if (!layout.top) {
        explain_missing_git(spec);
        return;
    }

    bool is_subfolder = strcmp(layout.top, spec->workspace) != 0;
    if (is_subfolder &&
        !string_list_has(mounts_places_of(&spec->mounts, layout.top, MOUNT_WRITABLE), layout.top)) {
        if (!show_at_own_path(spec, layout.top, MOUNT_READ_ONLY))
            return;
        notice("the rest of the checkout %s is read-only, so git cannot switch branches there. --workspace "
               "makes it writable, and --workspace-only leaves it out",
               layout.top);
    }
    if (is_subfolder || !is_plain(&layout)) {
        if (show_at_own_path(spec, spec->workspace, MOUNT_WRITABLE))
            spec->working_folder = spec->workspace;
    } else if (spec->is_detached || git_folder_has(folder_at(layout.common), "worktrees")) {
        show_at_own_path(spec, spec->workspace, MOUNT_WRITABLE);
    }
}

static void mount_stores(struct sandbox *sandbox, struct git_plan *plan)
{
    struct spec *spec = sandbox->spec;
    struct string_list stores = sandbox->backend->can_mount(sandbox, plan->host)
                                    ? git_layout_stores(plan->host)
                                    : (struct string_list){0};

    for (size_t i = 0; i < stores.count && i < STORES_MAX; i++) {
        const char *target = arena_format(STORES_FOLDER "/%zu%s", spec->git_plan_count, stores.items[i]);

        if (strchr(target, '\n'))
            continue;
        STRING_LIST_ADD(&plan->mounted_stores, stores.items[i], target);
        mounts_append(&spec->mounts, (struct mount){arena_format("%s%s", plan->host, stores.items[i]), target,
                                                    MOUNT_READ_ONLY, .is_implied = true});
    }
}

/* An earlier sandbox may have written that file, so only the operator can have it followed. */
static void tell_of_alternates(const struct spec *spec, const char *common)
{
    for (struct slice rest = git_folder_read(folder_at(common), "objects/info/alternates").content;
         rest.length > 0;) {
        const char *store = arena_copy(slice_trim(slice_cut(&rest, '\n')));

        if (store[0] == '/' && !mounts_showing_at(&spec->mounts, store) && access(store, F_OK) == 0)
            notice(
                "this repository borrows objects, which git will miss. If you set that up: --mount %s:%s:ro",
                store, store);
    }
}

/* The workspace comes first, at the place where commands start. */
static struct string_list writable_folders(const struct spec *spec)
{
    struct string_list pairs = {0};
    const struct mount *first = mounts_showing_at(&spec->mounts, spec->working_folder);

    if (first && first->access == MOUNT_WRITABLE)
        STRING_LIST_ADD(&pairs, first->source, first->target);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];

        if (mount->access == MOUNT_WRITABLE && !mount->is_guard && !mount->git_folder &&
            mount->source != spec->kept_home)
            STRING_LIST_ADD(&pairs, mount->source, mount->target);
    }
    return pairs;
}

static void mount_copy(struct spec *spec, const struct git_plan *plan, struct string_list places)
{
    mounts_pin(&spec->mounts, path_parent(plan->host));
    for (size_t i = 0; i < spec->mounts.count; i++) {
        struct mount *mount = &spec->mounts.items[i];

        if (mount->access != MOUNT_WRITABLE || !path_is_within(mount->source, plan->host) ||
            mount->git_folder)
            continue;
        if (strcmp(mount->source, plan->host) == 0)
            *mount =
                (struct mount){plan->copy, mount->target, .is_implied = mount->is_implied || mount->is_guard,
                               .git_folder = plan->host};
        else
            mount->access = MOUNT_READ_ONLY;
    }
    for (size_t i = 0; i < places.count; i++) {
        const struct mount *present = mounts_showing_at(&spec->mounts, places.items[i]);

        if (!present || present->git_folder != plan->host)
            mounts_append(&spec->mounts, (struct mount){plan->copy, places.items[i], .is_implied = true,
                                                        .git_folder = plan->host});
    }
}

static struct git_plan *plan_for(struct sandbox *sandbox, const char *common, struct string_list places)
{
    struct spec *spec = sandbox->spec;
    const char *instance = spec->identity.instance.text;
    struct git_plan plan = {common, git_mirror_copy(instance, spec->git_plan_count),
                            .work_trees = writable_folders(spec)};

    for (size_t i = 0; i < spec->git_plan_count; i++) {
        if (path_is_within(common, spec->git_plans[i].host))
            return strcmp(common, spec->git_plans[i].host) == 0 ? &spec->git_plans[i] : NULL;
    }
    if (places.count == 0)
        return NULL;
    plan.copy_inside =
        git_plan_path_inside(&plan, common) ? git_plan_path_inside(&plan, common) : places.items[0];
    if (!sandbox->backend->can_mount(sandbox, plan.copy))
        plan.copy = arena_format("%s/postern-%s", common, instance);
    if (git_layout_format(folder_at(common)).has_reftable)
        plan.program = host_programs_find("git", spec->workspace);
    mount_copy(spec, &plan, places);
    mount_stores(sandbox, &plan);
    tell_of_alternates(spec, common);
    spec->git_plans = arena_grow(spec->git_plans, spec->git_plan_count, sizeof plan);
    spec->git_plans[spec->git_plan_count] = plan;
    return &spec->git_plans[spec->git_plan_count++];
}

static void mirror_checkout(struct sandbox *sandbox, const struct git_layout *layout,
                            struct string_list places)
{
    struct git_plan *plan = plan_for(sandbox, layout->common, places);

    if (layout->dot_git == GIT_AT_FILE)
        mounts_cover(&sandbox->spec->mounts, (struct mount){arena_format("%s/.git", layout->top),
                                                            .access = MOUNT_READ_ONLY, .is_implied = true});
    if (!plan)
        return;
    plan->has_main_work_tree |= layout->folder == layout->common;
    if (!git_plan_path_inside(plan, layout->top))
        STRING_LIST_ADD(&plan->work_trees, layout->top, layout->top);
}

/* Where the operator has mounted it read-only, it stays so. */
static void mirror_workspace(struct sandbox *sandbox)
{
    struct spec *spec = sandbox->spec;
    struct git_layout layout = checkout_of(spec);

    if (!layout.top)
        return;

    struct string_list places = mounts_places_of(&spec->mounts, layout.common, MOUNT_WRITABLE);
    const struct mount *at_own_path = mounts_showing_at(&spec->mounts, layout.common);
    bool is_outside = !path_is_within(layout.common, spec->workspace);
    if (is_outside && spec->working_folder == spec->workspace &&
        (!at_own_path || at_own_path->is_implied || at_own_path->source == spec->kept_home))
        string_list_add_once(&places, layout.common);
    mirror_checkout(sandbox, &layout, places);
}

static void mirror_mount(struct sandbox *sandbox, const char *source)
{
    struct spec *spec = sandbox->spec;
    struct git_layout layout = git_layout_at(source);
    const char *dot_git = arena_format("%s/.git", source);

    if (layout.folder) {
        mirror_checkout(sandbox, &layout, mounts_places_of(&spec->mounts, layout.common, MOUNT_WRITABLE));
    } else if (layout.top && layout.dot_git != GIT_AT_LINK && is_seen(spec, dot_git, MOUNT_WRITABLE)) {
        notice("%s is not a whole repository, so it is read-only in the sandbox", dot_git);
        mounts_cover(&spec->mounts, (struct mount){dot_git, .access = MOUNT_READ_ONLY});
    } else if (git_folder_has(folder_at(source), "HEAD") && git_folder_has(folder_at(source), "objects")) {
        plan_for(sandbox, source, mounts_places_of(&spec->mounts, source, MOUNT_WRITABLE));
    }
}

void git_mounts_plan(struct sandbox *sandbox)
{
    struct string_list pairs = writable_folders(sandbox->spec);

    mirror_workspace(sandbox);
    for (size_t i = 0; i < pairs.count; i += 2)
        mirror_mount(sandbox, pairs.items[i]);
}
