#include "git/sync/repository.h"

#include <poll.h>

#include "base/arena.h"
#include "git/config.h"
#include "git/layout.h"
#include "git/sync/config.h"
#include "git/sync/files.h"
#include "git/sync/refs.h"
#include "git/sync/worktrees.h"

#define PATH_LENGTH_MAX KIB

static bool is_known(const struct git_pair *pair)
{
    return git_baseline_has(&pair->pass->baseline, git_pair_section(pair, "refs"));
}

static bool make_skeleton(struct git_folder folder)
{
    return git_folder_make(folder, "objects/info") && git_folder_make(folder, "objects/pack") &&
           git_folder_make(folder, "refs/heads") && git_folder_make(folder, "refs/tags") &&
           git_folder_make(folder, "hooks") && git_folder_make(folder, "info");
}

/* With an empty baseline, the sync then brings in all that the host has, and takes nothing from it. */
static bool make_copy(const struct git_pair *pair)
{
    const char *objects = git_plan_store(pair->pass->plan, git_folder_in(pair->host, "objects").path);

    if (is_known(pair))
        git_pass_note(pair->pass, "the sandbox removed its %s. Yours is as it was", git_pair_name(pair, ""));
    git_baseline_forget(&pair->pass->baseline, pair->host.path);
    return make_skeleton(pair->inside) &&
           (!objects || git_folder_replace(pair->inside, "objects/info/alternates", NULL,
                                           git_file_of(arena_format("%s\n", objects)))) &&
           git_folder_replace(
               pair->inside, GIT_PASS_MARK, NULL,
               git_file_of("This is the sandbox's own copy. Postern keeps it in step with the host's.\n"));
}

/* For a submodule that the sandbox has cloned. Until its index is there, the clone may still fail and be
 * removed. */
static bool make_on_host(const struct git_pair *pair)
{
    const char *config = git_sync_first_config(pair->inside);

    if (!config || !(pair->pass->is_last || git_folder_has(pair->inside, "index")))
        return false;
    if (make_skeleton(pair->host) && git_folder_replace(pair->host, "config", NULL, git_file_of(config)))
        return true;
    pair->pass->should_repeat = pair->pass->is_incomplete = true;
    return false;
}

/* A submodule's name can have slashes, so its folder is the first on the way down that is a repository. */
static void sync_submodules(struct git_pass *pass, struct git_folder host, struct git_folder inside)
{
    struct string_list names = {0};

    if (strlen(host.path) > PATH_LENGTH_MAX || !git_folder_list(host, "", &names, NULL) ||
        !git_folder_list(inside, "", &names, NULL))
        return;
    names = string_list_sorted(names);
    for (size_t i = 0; i < names.count; i++) {
        if (i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0)
            continue;

        struct arena_mark mark = arena_mark();
        struct git_pair pair = {pass, git_folder_in(host, names.items[i]),
                                git_folder_in(inside, names.items[i])};
        bool is_on_host = git_folder_read(pair.host, "config").kind == GIT_FILE_REGULAR;
        bool is_inside = git_folder_read(pair.inside, "HEAD").kind == GIT_FILE_REGULAR;

        if (!is_on_host && is_known(&pair)) {
            git_baseline_forget(&pass->baseline, pair.host.path);
            git_folder_remove(inside, names.items[i]);
        } else if (is_on_host || (is_inside && !git_folder_has(pair.host, "") && make_on_host(&pair))) {
            git_sync_repository(pass, pair.host, pair.inside, true);
        } else if (!is_inside) {
            sync_submodules(pass, pair.host, pair.inside);
        }
        arena_release(mark);
    }
}

static void sync_work_tree(const struct git_pair *pair)
{
    git_sync_refs(pair);
    git_sync_files(pair);
    if (!pair->has_work_tree)
        return;
    git_sync_config(pair, "config.worktree");
    sync_submodules(pair->pass, git_folder_in(pair->host, "modules"), git_folder_in(pair->inside, "modules"));
}

void git_sync_repository(struct git_pass *pass, struct git_folder host, struct git_folder inside,
                         bool has_work_tree)
{
    struct git_format format = git_layout_format(host);
    struct git_pair pair = {pass, host, inside, &pair, format.id_size, format.has_reftable, has_work_tree};

    /* It is being made or removed on the host. An empty copy must not follow from that, nor an empty
     * repository. */
    bool is_being_cloned =
        !format.has_reftable && strstr(git_folder_read(host, "HEAD").content.data, "/.invalid");
    if (is_being_cloned || !git_folder_has(host, "objects") ||
        (!git_folder_has(host, "HEAD") && (is_known(&pair) || !git_folder_has(inside, "HEAD")))) {
        pass->is_incomplete |= is_known(&pair);
        return;
    }
    if (!git_pair_is_intact(&pair) && (!is_known(&pair) || !git_pair_means_removals(&pair)) &&
        !make_copy(&pair)) {
        pass->should_repeat = pass->is_incomplete = true;
        return;
    }
    git_sync_config(&pair, "config");
    sync_work_tree(&pair);
    git_sync_worktrees(&pair, sync_work_tree);
    if (pass->is_last && !git_pair_export_objects(&pair))
        git_pass_note(pass, "some objects cannot be copied to %s", git_pair_name(&pair, "objects"));
}
