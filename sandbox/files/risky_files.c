#include "sandbox/files/risky_files.h"

#include "git/config.h"
#include "git/layout.h"
#include "sandbox/environment.h"
#include "system/file.h"
#include "system/path.h"
#include "system/state_folder.h"
#include "system/tree_walk.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define SEARCH_MS 3000
#define CLOCK_TICK_MS 10 /* a file's time is from a coarser clock */

#define REPOSITORY "a git repository that the sandbox has written: git obeys its hooks and settings"
#define GIT_LINK "it leads git to a repository that the sandbox chose"
#define HOOK "git may run it as a hook"
#define GIT_SETTINGS "your git config includes it"
#define EDITOR "your editor may run commands from it"
#define AGENT "a coding agent may run commands from it"

static const struct risky_file patterns[] = {
    {"*/.husky/*", HOOK},
    {"*/.githooks/*", HOOK},
    {"*/.pre-commit-config.yaml", HOOK},
    {"*/lefthook*.y*ml", HOOK},
    {"*/.lefthook*", HOOK},
    {"*/.vscode/tasks.json", EDITOR},
    {"*/.vscode/settings.json", EDITOR},
    {"*/.vscode/launch.json", EDITOR},
    {"*.code-workspace", EDITOR},
    {"*/.idea/*.xml", EDITOR},
    {"*/.zed/*.json", EDITOR},
    {"*/.devcontainer/*.json", EDITOR},
    {"*/.devcontainer.json", EDITOR},
    {"*/.nvim.lua", EDITOR},
    {"*/.exrc", EDITOR},
    {"*/.dir-locals.el", EDITOR},
    {"*/.envrc", "direnv runs it, once you allow that"},
    {"*/.claude/settings*.json", AGENT},
    {"*/.claude/hooks/*", AGENT},
    {"*/.codex/*.toml", AGENT},
    {"*/.gemini/settings.json", AGENT},
    {"*/opencode.json*", AGENT},
    {"*/.opencode/plugin*/*", AGENT},
    {"*mcp.json", AGENT},
    {"*/postern.yaml", "as a policy, it would decide what the next sandbox gets"},
};

/* The tools above would follow a link with one of these names. */
static const char *const settings_folders[] = {".husky",  ".githooks",     ".vscode", ".idea",
                                               ".zed",    ".devcontainer", ".claude", ".codex",
                                               ".gemini", ".opencode",     NULL};

struct search {
    const struct sandbox_state *state;
    struct string_list mirrored;     /* the host's git folders, which the sandbox has not written */
    struct string_list hook_folders; /* that their settings name */
    struct string_list included;
    struct risky_files found;
};

static void add(struct search *search, const char *path, const char *risk)
{
    struct risky_files *found = &search->found;

    for (size_t i = 0; i < found->count; i++) {
        if (strcmp(found->items[i].risk, risk) == 0 && path_is_within(path, found->items[i].path))
            return;
    }
    if (found->count <= RISKY_FILES_MAX)
        found->items[found->count] = (struct risky_file){
            arena_string(path),
            found->count < RISKY_FILES_MAX ? risk : "this, and perhaps more than can be listed"};
    found->count += found->count <= RISKY_FILES_MAX;
}

/* No program can set this time. */
static bool is_new(const struct search *search, int folder, const char *name)
{
    struct stat status;

    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (uint64_t)status.st_ctim.tv_sec * 1000 + (uint64_t)status.st_ctim.tv_nsec / 1000000 +
                   CLOCK_TICK_MS >=
               search->state->created_ms;
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static bool is_within_any(const char *path, struct string_list folders)
{
    for (size_t i = 0; path && i < folders.count; i++) {
        if (path_is_within(path, folders.items[i]))
            return true;
    }
    return false;
}

static bool has(const char *folder, const char *name)
{
    return faccessat(AT_FDCWD, arena_format("%s/%s", folder, name), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Any folder can be one, whatever its name. */
static bool is_git_folder(const char *folder)
{
    return has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir"));
}

/* Even a `git status` renews both of a git folder's times. */
static bool was_renamed(const char *path)
{
    struct stat status;

    return lstat(path, &status) != 0 || memcmp(&status.st_ctim, &status.st_mtim, sizeof status.st_ctim) != 0;
}

static bool may_be_of_a_repository(const struct tree_entry *entry)
{
    static const char *const names[] = {"HEAD",  "commondir", "config", "config.worktree",
                                        "hooks", "objects",   "refs",   NULL};

    return is_among(entry->name, names) || fnmatch("*/hooks/*", entry->path, 0) == 0;
}

static const char *repository_of(const struct tree_entry *entry, const char *path)
{
    const char *parent = path_parent(path);

    if (entry->is_folder && strcmp(entry->name, ".git") == 0)
        return is_git_folder(path) && was_renamed(path) ? path : NULL;
    if (!may_be_of_a_repository(entry))
        return NULL;
    if (is_git_folder(parent))
        return parent;
    return fnmatch("*/hooks", parent, 0) == 0 && is_git_folder(path_parent(parent)) ? path_parent(parent)
                                                                                    : NULL;
}

static const char *risk_by_name(const struct tree_entry *entry)
{

    if (is_among(entry->name, settings_folders))
        return "it is a link, which your tools would follow to their settings";
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i].path, entry->path, 0) == 0)
            return patterns[i].risk;
    }
    return NULL;
}

static const char *hook_folder_of(const struct search *search, const char *path)
{
    for (size_t i = 0; i < search->hook_folders.count; i++) {
        if (path_is_within(path, search->hook_folders.items[i]))
            return search->hook_folders.items[i];
    }
    return NULL;
}

/* Packages bring their authors' settings along, and no tool reads them there. */
static bool is_in_a_package(const struct tree_entry *entry)
{
    return strstr(entry->path, "/node_modules/") || strstr(entry->path, "/site-packages/");
}

static void judge(struct search *search, const struct tree_entry *entry, const char *path)
{
    const char *repository = repository_of(entry, path);
    const char *risk = entry->is_folder || is_in_a_package(entry) ? NULL : risk_by_name(entry);

    if (repository)
        add(search, repository, REPOSITORY);
    else if (!entry->is_folder && strcmp(entry->name, ".git") == 0 &&
             !is_within_any(git_layout_at(path_parent(path)).folder, search->mirrored))
        add(search, path, GIT_LINK);
    else if (!entry->is_folder && hook_folder_of(search, path))
        add(search, hook_folder_of(search, path), HOOK);
    else if (string_list_has(search->included, path))
        add(search, path, GIT_SETTINGS);
    else if (risk)
        add(search, path, risk);
}

/* Only a moved folder gets a new time, and not the files in it. */
static bool may_have_been_moved(const struct search *search, const struct tree_entry *entry, const char *path)
{
    struct slice folder = slice_first(slice_of(path), strlen(path) - strlen(entry->name) - 1);

    return (is_among(arena_copy(slice_tail(folder, '/')), settings_folders) ||
            string_list_has(search->hook_folders, arena_copy(folder))) &&
           is_new(search, entry->parent, ".");
}

static bool visit(const struct tree_entry *entry, void *context)
{
    struct search *search = context;
    char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s%s", entry->root, entry->path);
    if (string_list_has(search->mirrored, path))
        return false;
    bool may_matter = strcmp(entry->name, ".git") == 0 || may_be_of_a_repository(entry) ||
                      hook_folder_of(search, path) || string_list_has(search->included, path) ||
                      (!is_in_a_package(entry) && risk_by_name(entry));
    if (may_matter &&
        (is_new(search, entry->parent, entry->name) || may_have_been_moved(search, entry, path)))
        judge(search, entry, path);
    return !(strcmp(entry->name, "objects") == 0 && strstr(entry->path, "/.git/"));
}

static void add_place(struct string_list *places, const char *from, const char *given)
{
    const char *path = given[0] == '~' ? arena_format("%s%s", environment_or("HOME", ""), given + 1)
                                       : arena_format("%s/%s", given[0] == '/' ? "" : from, given);

    string_list_add_once(places, path_tidy(path));
    if (path_real(path))
        string_list_add_once(places, path_real(path));
}

static void read_git_settings(struct search *search, const char *file, const char *work_tree)
{
    struct slice text = file_read(file, GIT_CONFIG_SIZE_MAX);
    json_t *config = text.data ? git_config_parse(text) : NULL;
    const char *key;
    json_t *values;

    if (git_config_value(config, "core.hookspath")[0])
        add_place(&search->hook_folders, work_tree, git_config_value(config, "core.hookspath"));
    json_object_foreach (config, key, values) {
        for (size_t i = 0; fnmatch("include*.path", key, 0) == 0 && i < json_array_size(values); i++)
            add_place(&search->included, path_parent(file), json_string_value(json_array_get(values, i)));
    }
    json_decref(config);
}

static bool note_linked_hook(const struct tree_entry *entry, void *context)
{
    add_place(&((struct search *)context)->hook_folders, entry->root, entry->name);
    return false;
}

static void note_places_of_hooks(struct search *search, const char *work_tree)
{
    struct git_layout layout = git_layout_around(work_tree);
    const char *home = environment_or("HOME", "");

    if (!layout.folder)
        return;
    read_git_settings(search, arena_format("%s/config", layout.common), layout.top);
    read_git_settings(search, arena_format("%s/config.worktree", layout.folder), layout.top);
    read_git_settings(search, arena_format("%s/.gitconfig", home), layout.top);
    read_git_settings(search, arena_format("%s/.config/git/config", home), layout.top);
    const char *hooks = path_real(arena_format("%s/hooks", layout.common));
    if (hooks) {
        STRING_LIST_ADD(&search->hook_folders, hooks);
        tree_walk(hooks, SEARCH_MS, note_linked_hook, search);
    }
}

/* A kept home is read by sandboxes alone. */
static struct string_list writable_roots(const struct mounts *mounts)
{
    struct string_list roots = {0};

    for (const struct mount *mount = mounts->items; mount < mounts->items + mounts->count; mount++) {
        if (mount->access == MOUNT_WRITABLE && !mount->git_folder && !is_within_any(mount->source, roots) &&
            !path_is_within(mount->source, arena_format("%s/homes", state_folder())))
            STRING_LIST_ADD(&roots, mount->source);
    }
    return roots;
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(((const struct risky_file *)one)->path, ((const struct risky_file *)other)->path);
}

struct risky_files risky_files_find(const struct sandbox_state *state)
{
    const struct mounts *mounts = &state->mount_table.mounts;
    struct string_list roots = state->created_ms ? writable_roots(mounts) : (struct string_list){0};
    struct search search = {state};
    struct stat status;

    for (size_t i = 0; i < mounts->count; i++)
        STRING_LIST_ADD(&search.mirrored, mounts->items[i].git_folder);
    for (size_t i = 0; i < roots.count; i++) {
        if (stat(roots.items[i], &status) != 0 || !S_ISDIR(status.st_mode))
            continue;
        note_places_of_hooks(&search, roots.items[i]);
        if (!tree_walk(roots.items[i], SEARCH_MS, visit, &search))
            add(&search, roots.items[i], "not all of it could be searched for such files");
    }
    qsort(search.found.items, search.found.count < RISKY_FILES_MAX ? search.found.count : RISKY_FILES_MAX,
          sizeof search.found.items[0], compare_paths);
    return search.found;
}
