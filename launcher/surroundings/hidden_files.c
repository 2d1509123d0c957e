#include "launcher/surroundings/hidden_files.h"

#include "base/notice.h"
#include "config/config.h"
#include "git/layout.h"
#include "system/file.h"
#include "system/path.h"
#include "system/tree_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCH_MS 10000
#define NAMED_MAX 8

struct search {
    struct string_list patterns;
    struct string_list found;
};

/* As in .gitignore, a step of two stars is any number of folders. */
static bool matches(struct slice pattern, struct slice path)
{
    char step[NAME_MAX + 1];
    char name[NAME_MAX + 1];

    if (pattern.length == 0 || path.length == 0)
        return pattern.length == 0 && path.length == 0;

    struct slice whole_pattern = pattern;
    struct slice whole_path = path;
    snprintf(step, sizeof step, "%.*s", SLICE_ARGS(slice_first(pattern, slice_span_until(pattern, "/"))));
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(slice_first(path, slice_span_until(path, "/"))));
    slice_cut(&pattern, '/');
    slice_cut(&path, '/');
    if (strcmp(step, "**") == 0)
        return pattern.length == 0 || matches(pattern, whole_path) || matches(whole_pattern, path);
    return fnmatch(step, name, 0) == 0 && matches(pattern, path);
}

/* What is in those is published code, whose tests bring their own keys and .env files. */
static bool holds_packages(const struct tree_entry *entry)
{
    return strcmp(entry->name, "node_modules") == 0 || strcmp(entry->name, "site-packages") == 0;
}

static bool is_virtual_environment(const struct tree_entry *entry)
{
    return entry->is_folder &&
           faccessat(entry->parent, arena_format("%s/pyvenv.cfg", entry->name), F_OK, 0) == 0;
}

static bool visit(const struct tree_entry *entry, void *context)
{
    struct search *search = context;

    if (strcmp(entry->name, ".git") == 0)
        return false;
    for (size_t i = 0; i < search->patterns.count; i++) {
        if (matches(slice_of(search->patterns.items[i]), slice_of(entry->path + 1))) {
            if (!is_virtual_environment(entry))
                STRING_LIST_ADD(&search->found, arena_format("%s%s", entry->root, entry->path));
            return false;
        }
    }
    return !holds_packages(entry);
}

/* Returns whether it is a file or a folder that the sandbox would have seen. */
static bool hide(struct spec *spec, const char *real)
{
    struct stat status;

    if (stat(real, &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) ||
        (mounts_places_of(&spec->mounts, real, MOUNT_WRITABLE).count == 0 &&
         mounts_places_of(&spec->mounts, real, MOUNT_READ_ONLY).count == 0))
        return false;

    const char *stand_in = S_ISDIR(status.st_mode)
                               ? supplied_add(&spec->supplied, "empty-folder", (struct slice){0})
                               : supplied_add(&spec->supplied, "empty-file", slice_of(""));
    mounts_cover(&spec->mounts, (struct mount){real, .access = MOUNT_HIDDEN, .stand_in = stand_in});
    return true;
}

static void warn_if_tracked(const char *real)
{
    struct git_layout layout = git_layout_around(path_parent(real));

    if (layout.top && git_layout_tracks(&layout, real))
        notice(
            "warning: git tracks %s, so the sandbox can read it in the history, and may commit it as empty",
            real);
}

/* The sandbox must not move it to where the next one would not look. */
static bool hide_named(struct spec *spec, const char *given, struct string_list *hidden, struct error *error)
{
    struct config from_workspace = {.lookup = config_own_variable, .folder = spec->workspace};
    const char *real = path_real(config_path(&from_workspace, slice_of(given)));

    if (!real)
        return error_add(error,
                         "cannot hide \"%s\": %s. A path starts in the workspace; for what may be missing, "
                         "write a pattern, like '**/%s'",
                         given, strerror(errno), slice_tail(slice_of(given), '/').data);
    if (path_is_within(spec->workspace, real))
        return error_add(error, "cannot hide \"%s\": that would hide the whole workspace", given);

    if (!hide(spec, real))
        return true;
    mounts_pin(&spec->mounts, path_parent(real));
    STRING_LIST_ADD(hidden, real);
    warn_if_tracked(real);
    return true;
}

static bool is_an_example(const char *path)
{
    static const char *const endings[] = {"example", "sample", "template", "dist"};

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (slice_equals(slice_tail(slice_of(path), '.'), endings[i]))
            return true;
    }
    return false;
}

/* A link's target is a file of its own. One that git has stored is no secret, and `commit -a` would empty it.
 */
static void hide_found(struct spec *spec, const char *path, bool is_by_its_place, struct string_list *hidden)
{
    const char *real = path_real(path);

    if (!real || path_is_within(spec->workspace, real) || is_an_example(real) ||
        string_list_has(*hidden, real) || (strcmp(real, path) != 0 && !file_is_regular(real)))
        return;
    struct git_layout layout = git_layout_around(path_parent(real));
    if ((layout.top && git_layout_has_content(&layout, real)) || !hide(spec, real))
        return;
    STRING_LIST_ADD(hidden, real);
    warn_if_tracked(real);
    if (is_by_its_place)
        mounts_pin(&spec->mounts, path_parent(real));
}

static bool hide_matches(struct spec *spec, const char *root, struct string_list patterns,
                         struct string_list *hidden, struct error *error)
{
    struct search search = {patterns};
    bool is_by_its_place = false;

    if (patterns.count > 0 && !tree_walk(root, SEARCH_MS, visit, &search))
        return error_add(error,
                         "cannot search all of %s in %d s for the files to hide: choose a smaller workspace",
                         root, SEARCH_MS / 1000);
    for (size_t i = 0; i < patterns.count; i++)
        is_by_its_place |= strchr(patterns.items[i] + strspn(patterns.items[i], "*/"), '/') != NULL;
    search.found = string_list_sorted(search.found);
    for (size_t i = 0; i < search.found.count && spec->mounts.count <= MOUNTS_MAX; i++)
        hide_found(spec, search.found.items[i], is_by_its_place, hidden);
    return true;
}

/* From a subfolder, the sandbox can read the rest of the checkout. */
static bool hide_in_checkout(struct spec *spec, struct string_list patterns, struct string_list *hidden,
                             struct error *error)
{
    const char *top = patterns.count > 0 ? git_layout_around(spec->workspace).top : NULL;
    struct string_list anywhere = {0};

    if (!top || strcmp(top, spec->workspace) == 0 || !mounts_showing_at(&spec->mounts, top))
        return true;
    for (size_t i = 0; i < patterns.count; i++) {
        if (slice_starts_with(slice_of(patterns.items[i]), "**/"))
            STRING_LIST_ADD(&anywhere, patterns.items[i]);
    }
    return hide_matches(spec, top, anywhere, hidden, error);
}

static void tell(const struct spec *spec, struct string_list hidden)
{
    struct string_list names = {0};

    for (size_t i = 0; i < hidden.count && i < NAMED_MAX; i++) {
        const char *path = hidden.items[i];

        STRING_LIST_ADD(&names,
                        path_is_within(path, spec->workspace) ? path + strlen(spec->workspace) + 1 : path);
    }
    if (names.count > 0)
        notice("hidden from the sandbox: %s%s", string_list_join(names, ", "),
               hidden.count > names.count ? arena_format(" and %zu more", hidden.count - names.count) : "");
}

bool hidden_files_plan(struct spec *spec, struct string_list *hidden, struct error *error)
{
    struct string_list patterns = {0};

    if (spec->settings.hidden.count > 0 && !spec->supplied.folder)
        return error_add(error, "--hide needs files in the state folder, which the engine cannot mount");
    for (size_t i = 0; i < spec->settings.hidden.count; i++) {
        const char *given = spec->settings.hidden.items[i];

        if (!strpbrk(given, "*?[")) {
            if (!hide_named(spec, given, hidden, error))
                return false;
        } else if (given[0] == '/' || given[0] == '~' || strstr(given, "../")) {
            return error_add(error, "cannot hide \"%s\": a pattern starts in the workspace, and stays in it",
                             given);
        } else {
            STRING_LIST_ADD(&patterns, path_tidy(given) + 1);
        }
    }
    if (!hide_matches(spec, spec->workspace, patterns, hidden, error) ||
        !hide_in_checkout(spec, patterns, hidden, error))
        return false;
    tell(spec, *hidden);
    return true;
}
