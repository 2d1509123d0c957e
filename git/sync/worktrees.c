#include "git/sync/worktrees.h"

#include "base/arena.h"
#include "base/json.h"
#include "git/sync/refs.h"
#include "system/path.h"

#define WORKTREES_MAX 1000
#define ONLY_INSIDE "inside:"

/* The work tree that the file `gitdir` names, or "". `base` is where a relative path starts. */
static const char *read_place(struct git_folder folder, const char *base)
{
    struct slice text = slice_trim(git_folder_read(folder, "gitdir").content);

    if (text.length == 0 || slice_has(text, '\n') || slice_has(text, '\0'))
        return "";
    return path_parent(arena_format("%s/%.*s", text.data[0] == '/' ? "" : base, SLICE_ARGS(text)));
}

static const char *path_inside(const struct git_pair *worktree)
{
    return arena_format("%s%s", worktree->pass->plan->copy_inside, worktree->inside.path);
}

/* As the host has it, to be compared with the host's. */
static const char *place_in_copy(const struct git_pair *worktree, const char *on_host)
{
    const struct git_plan *plan = worktree->pass->plan;
    const char *place = read_place(worktree->inside, path_inside(worktree));

    if (!place[0] || strcmp(place, on_host) == 0)
        return place;
    return git_plan_path_on_host(plan, place) ? git_plan_path_on_host(plan, place)
                                              : arena_format(ONLY_INSIDE "%s", place);
}

static bool write_place(struct git_folder folder, const char *place)
{
    return git_folder_replace(folder, "commondir", NULL, git_file_of("../..\n")) &&
           git_folder_replace(folder, "gitdir", NULL, git_file_of(arena_format("%s/.git\n", place)));
}

static bool remove_worktree(const struct git_pair *worktree, struct git_folder repository)
{
    git_baseline_forget(&worktree->pass->baseline, worktree->host.path);
    return git_folder_remove(repository, worktree->host.path + strlen(repository.path) + 1);
}

/* One that the sandbox does not see is locked, or its git would prune it. */
static bool import(const struct git_pair *worktree, const char *place)
{
    const char *inside = git_plan_path_inside(worktree->pass->plan, place);

    if (!place[0])
        return remove_worktree(worktree, worktree->repository->inside);
    return (inside || git_folder_replace(worktree->inside, "locked", NULL,
                                         git_file_of("it is outside the sandbox\n"))) &&
           write_place(worktree->inside, inside ? inside : place);
}

/* Its .git file has the sandbox's path. A relative one fits both sides. */
static void make_link_relative(const struct git_pair *worktree, const char *place)
{
    const char *folder = git_folder_path(worktree->host, "");
    const char *shared = place;
    struct string_list steps = {0};

    if (strcmp(folder, path_inside(worktree)) == 0)
        return;
    for (; !path_is_within(folder, shared); shared = path_parent(shared))
        STRING_LIST_ADD(&steps, "..");
    STRING_LIST_ADD(&steps, path_moved(folder, shared, "/") + 1);

    struct git_file as_made = git_file_of(arena_format("gitdir: %s\n", path_inside(worktree)));
    git_folder_replace((struct git_folder){place, ""}, ".git", &as_made,
                       git_file_of(arena_format("gitdir: %s\n", string_list_join(steps, "/"))));
}

static bool export(const struct git_pair *worktree, const char *place)
{
    if (!place[0])
        return git_pair_means_removals(worktree) && remove_worktree(worktree, worktree->repository->host);
    if (!write_place(worktree->host, place))
        return false;
    make_link_relative(worktree, place);
    return true;
}

/* `git worktree add` holds the lock until it is done. In reftables, only git could make the new HEAD. */
static bool may_export(const struct git_pair *worktree, const char *on_host, const char *in_copy)
{
    const struct git_plan *plan = worktree->pass->plan;

    if (on_host[0])
        return git_plan_path_inside(plan, on_host) && (!in_copy[0] || in_copy[0] == '/');
    return in_copy[0] == '/' && !strstr(arena_format("%s/", in_copy), "/.git/") && !worktree->has_reftable &&
           git_folder_has(worktree->inside, "HEAD") &&
           (worktree->pass->is_last || git_folder_has(worktree->inside, "index"));
}

/* Returns the work tree, if both sides have it now. Otherwise "". */
static const char *sync_place(const struct git_pair *worktree, const char *section, const char *name)
{
    struct git_pass *pass = worktree->pass;
    const char *on_host = read_place(worktree->host, git_folder_path(worktree->host, ""));
    const char *in_copy = place_in_copy(worktree, on_host);
    enum git_change change = git_baseline_compare(&pass->baseline, section, name, on_host, in_copy);
    const char *place = change == GIT_CHANGED_INSIDE ? in_copy : on_host;

    if (change == GIT_CHANGED_NOWHERE)
        return on_host;
    if (change == GIT_CHANGED_INSIDE && !may_export(worktree, on_host, in_copy)) {
        if (pass->is_last && in_copy[0])
            git_sync_save_head(worktree);
        return "";
    }
    if (strcmp(on_host, in_copy) != 0 &&
        !(change == GIT_CHANGED_INSIDE ? export(worktree, place) : import(worktree, place))) {
        pass->should_repeat = true;
        return "";
    }
    git_baseline_note(&pass->baseline, section, name, place, place);
    return place;
}

static json_t *list_worktrees(struct git_folder repository)
{
    struct string_list folders = {0};
    json_t *names = json_object();
    bool is_listed = git_folder_list(repository, "worktrees", &folders, NULL);

    for (size_t i = 0; is_listed && i < folders.count && i < WORKTREES_MAX; i++) {
        if (git_folder_list(git_folder_in(repository, "worktrees"), folders.items[i], NULL, NULL))
            json_object_set_new_nocheck(names, folders.items[i], json_true());
    }
    return names;
}

void git_sync_worktrees(const struct git_pair *repository,
                        void (*sync_worktree)(const struct git_pair *worktree))
{
    const char *section = git_pair_section(repository, "worktrees");
    json_t *host = list_worktrees(repository->host);
    json_t *inside = list_worktrees(repository->inside);
    struct string_list names = git_baseline_keys(&repository->pass->baseline, section, host, inside);

    json_decref(host);
    json_decref(inside);
    for (size_t i = 0; i < names.count; i++) {
        struct git_pair worktree = *repository;
        const char *folder = arena_format("worktrees/%s", names.items[i]);

        worktree.host = git_folder_in(repository->host, folder);
        worktree.inside = git_folder_in(repository->inside, folder);

        const char *place = sync_place(&worktree, section, names.items[i]);
        worktree.has_work_tree = place[0] && git_plan_path_inside(repository->pass->plan, place);
        if (place[0])
            sync_worktree(&worktree);
    }
}
