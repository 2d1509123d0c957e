#include "git/layout.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "git/config.h"
#include "git/index.h"
#include "system/path.h"

#define ENTRIES_COMPARED 200
#define PATH_LENGTH_MAX KIB

static struct git_folder folder_at(const char *path)
{
    return (struct git_folder){path, ""};
}

/* NULL for an empty path, or one that leads nowhere. */
static const char *follow(const char *from, struct slice path)
{
    path = slice_trim(path);
    if (path.length == 0 || path.length > PATH_LENGTH_MAX)
        return NULL;
    return path_real(arena_format("%s/%.*s", path.data[0] == '/' ? "" : from, SLICE_ARGS(path)));
}

struct git_layout git_layout_at(const char *top)
{
    struct git_file file = git_folder_read(folder_at(top), ".git");
    struct git_layout layout = {top};

    if (!git_folder_has(folder_at(top), ".git"))
        return (struct git_layout){0};
    if (file.kind == GIT_FILE_REGULAR) {
        layout.dot_git = GIT_AT_FILE;
        layout.folder = slice_starts_with(file.content, "gitdir: ")
                            ? follow(top, slice_after(file.content, strlen("gitdir: ")))
                            : NULL;
    } else {
        layout.dot_git = file.kind == GIT_FILE_LINK ? GIT_AT_LINK : GIT_AT_FOLDER;
        layout.folder = follow(top, slice_of(".git"));
    }
    if (!layout.folder || !git_folder_has(folder_at(layout.folder), "HEAD"))
        return (struct git_layout){top, .dot_git = layout.dot_git};

    /* Git puts a linked worktree's folder there and nowhere else, so any other `commondir` was planted. */
    const char *common =
        follow(layout.folder, git_folder_read(folder_at(layout.folder), "commondir").content);
    layout.common = common ? common : layout.folder;
    if ((common && strcmp(path_parent(layout.folder), arena_format("%s/worktrees", common)) != 0) ||
        !git_folder_has(folder_at(layout.common), "objects"))
        layout.folder = layout.common = NULL;
    return layout;
}

struct git_layout git_layout_around(const char *folder)
{
    bool is_root = strcmp(folder, "/") == 0;
    struct git_layout layout = git_layout_at(folder);

    return layout.top || is_root ? layout : git_layout_around(path_parent(folder));
}

static const char *setting_of(struct git_folder folder, const char *key)
{
    json_t *config = git_config_parse(git_folder_read(folder, "config").content);
    const char *value = arena_string(git_config_value(config, key));

    json_decref(config);
    return value;
}

struct git_format git_layout_format(struct git_folder common)
{
    return (struct git_format){strcmp(setting_of(common, "extensions.objectformat"), "sha256") == 0 ? 32 : 20,
                               strcmp(setting_of(common, "extensions.refstorage"), "reftable") == 0};
}

static void visit_index(const struct git_layout *layout, git_index_visitor *visit, void *context)
{
    struct arena_mark mark = arena_mark();

    git_index_read(git_folder_read(folder_at(layout->folder), "index").content,
                   git_layout_format(folder_at(layout->common)).id_size, visit, context);
    arena_release(mark);
}

struct comparison {
    const char *top;
    unsigned compared;
    unsigned matching;
};

static void compare_inode(const struct git_index_entry *entry, void *context)
{
    struct comparison *comparison = context;
    struct stat status;

    if (comparison->compared == ENTRIES_COMPARED ||
        entry->inode == 0) /* a sparse checkout leaves those out */
        return;

    int fd = git_folder_open(folder_at(comparison->top), arena_copy(entry->path), O_PATH | O_NOFOLLOW);
    comparison->compared++;
    comparison->matching += fd >= 0 && fstat(fd, &status) == 0 && (uint32_t)status.st_ino == entry->inode;
    close(fd);
}

static bool leads_to(const char *from, struct slice path, const char *wanted)
{
    const char *found = follow(from, path);

    return found && strcmp(found, wanted) == 0;
}

static bool has_no_objects(const char *common)
{
    struct string_list files = {0};

    return git_folder_walk(folder_at(common), "objects", &files) && files.count == 0;
}

/* A folder from --separate-git-dir has no path back. But its index has the inodes of the work tree's files.
 */
bool git_layout_is_confirmed(const struct git_layout *layout)
{
    struct git_folder folder = folder_at(layout->folder);
    struct slice back = slice_trim(git_folder_read(folder, "gitdir").content);
    struct comparison comparison = {layout->top};

    if (layout->folder != layout->common)
        return back.length > strlen("/.git") &&
               leads_to(layout->folder, slice_first(back, back.length - strlen("/.git")), layout->top);
    if (leads_to(layout->folder, slice_of(setting_of(folder, "core.worktree")), layout->top))
        return true;
    visit_index(layout, compare_inode, &comparison);
    return 2 * comparison.matching > comparison.compared ||
           (comparison.compared == 0 && !git_folder_has(folder, "index") &&
            strcmp(setting_of(folder, "core.bare"), "false") == 0 &&
            strcmp(strrchr(layout->folder, '/'), "/.git") != 0 && has_no_objects(layout->common));
}

struct search {
    const char *path;
    struct slice id; /* empty for any */
    bool is_found;
};

static void look_for_path(const struct git_index_entry *entry, void *context)
{
    struct search *search = context;
    struct slice rest = slice_after(entry->path, strlen(search->path));

    search->is_found |= slice_starts_with(entry->path, search->path) &&
                        (rest.length == 0 || rest.data[0] == '/') &&
                        (search->id.length == 0 || slice_same(search->id, entry->id));
}

bool git_layout_tracks(const struct git_layout *layout, const char *path)
{
    struct search search = {path_moved(path, layout->top, "/") + 1};

    if (layout->folder)
        visit_index(layout, look_for_path, &search);
    return search.is_found;
}

bool git_layout_has_content(const struct git_layout *layout, const char *path)
{
    unsigned char id[EVP_MAX_MD_SIZE];
    struct search search = {path_moved(path, layout->top, "/") + 1};

    if (!git_layout_tracks(layout, path))
        return false;

    struct git_file file = git_folder_read(folder_at(layout->top), search.path);
    const char *header = arena_format("blob %zu", file.content.length);
    size_t size = strlen(header) + 1 + file.content.length;
    char *object = arena_alloc(size);
    search.id = (struct slice){(const char *)id, git_layout_format(folder_at(layout->common)).id_size};
    memcpy(stpcpy(object, header) + 1, file.content.data, file.content.length);
    if (file.kind == GIT_FILE_REGULAR &&
        EVP_Digest(object, size, id, NULL, search.id.length == 20 ? EVP_sha1() : EVP_sha256(), NULL))
        visit_index(layout, look_for_path, &search);
    return search.is_found;
}

static void add_stores(struct git_folder folder, struct string_list *stores);

static void add_stores_below(struct git_folder folder, struct string_list *stores)
{
    struct string_list names = {0};

    if (strlen(folder.path) > PATH_LENGTH_MAX || !git_folder_list(folder, "", &names, NULL))
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct git_folder below = git_folder_in(folder, names.items[i]);

        (git_folder_has(below, "HEAD") ? add_stores : add_stores_below)(below, stores);
    }
}

static void add_stores(struct git_folder folder, struct string_list *stores)
{
    static const char *const names[] = {"objects", "lfs/objects"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (git_folder_has(folder, names[i]) && git_folder_list(folder, names[i], NULL, NULL))
            STRING_LIST_ADD(stores, git_folder_in(folder, names[i]).path);
    }
    add_stores_below(git_folder_in(folder, "modules"), stores);
    add_stores_below(git_folder_in(folder, "worktrees"), stores);
}

struct string_list git_layout_stores(const char *common)
{
    struct string_list stores = {0};

    add_stores(folder_at(common), &stores);
    return stores;
}
