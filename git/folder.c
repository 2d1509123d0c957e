#include "git/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "system/beneath.h"
#include "system/path.h"
#include "system/tree_walk.h"

#define FILE_SIZE_MAX (512 * MIB)
#define NAMES_MAX 1000000
#define DEPTH_MAX 64

struct git_folder git_folder_in(struct git_folder folder, const char *name)
{
    if (name[0])
        folder.path = arena_format("%s/%s", folder.path, name);
    return folder;
}

const char *git_folder_path(struct git_folder folder, const char *name)
{
    return arena_format("%s%s", folder.root, git_folder_in(folder, name).path);
}

static const char *parent_of(const char *name)
{
    const char *slash = strrchr(name, '/');

    return slash ? arena_copy((struct slice){name, (size_t)(slash - name)}) : "";
}

static const char *last_name(const char *name)
{
    return slice_tail(slice_of(name), '/').data;
}

static int open_parent(struct git_folder folder, const char *name)
{
    return git_folder_open(folder, parent_of(name), O_PATH | O_DIRECTORY);
}

bool git_folder_make(struct git_folder folder, const char *name)
{
    const char *path = git_folder_in(folder, name).path;

    folder.path = "";
    if (!path[0] || git_folder_has(folder, path + 1))
        return true;
    if (!git_folder_make(folder, parent_of(path + 1)))
        return false;

    int parent = open_parent(folder, path + 1);
    mode_t mask = folder.is_for_any_user ? umask(0) : 0;
    bool is_made = mkdirat(parent, last_name(path), 0777) == 0 || errno == EEXIST;
    if (folder.is_for_any_user)
        umask(mask);
    close(parent);
    return is_made;
}

int git_folder_open(struct git_folder folder, const char *name, int flags)
{
    if (!(flags & O_CREAT))
        return beneath_open(folder.root, git_folder_in(folder, name).path, flags);

    int parent = git_folder_make(folder, parent_of(name)) ? open_parent(folder, name) : -1;
    int fd = openat(parent, last_name(name), flags | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && folder.is_for_any_user)
        fchmod(fd, 0666);
    close(parent);
    return fd;
}

bool git_folder_has(struct git_folder folder, const char *name)
{
    int fd = git_folder_open(folder, name, O_PATH | O_NOFOLLOW);

    return fd >= 0 && close(fd) == 0;
}

bool git_folder_list(struct git_folder folder, const char *name, struct string_list *folders,
                     struct string_list *files)
{
    int fd = git_folder_open(folder, name, O_RDONLY | O_DIRECTORY);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    bool has_room = true;

    if (!listing)
        return errno == ENOENT;
    if (folder.inotify > 0)
        inotify_add_watch(folder.inotify, beneath_alias(fd).text,
                          IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE);
    for (const struct dirent *entry; has_room && (entry = readdir(listing));) {
        struct string_list *list = tree_walk_is_folder(listing, entry) ? folders : files;

        if (!list || strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        STRING_LIST_ADD(list, arena_string(entry->d_name));
        has_room = list->count < NAMES_MAX;
    }
    closedir(listing);
    return has_room;
}

static bool walk(struct git_folder folder, const char *name, struct string_list *files, unsigned depth)
{
    struct string_list folders = {0};
    struct string_list names = {0};
    bool is_whole =
        depth < DEPTH_MAX && files->count < NAMES_MAX && git_folder_list(folder, name, &folders, &names);

    for (size_t i = 0; i < names.count; i++)
        STRING_LIST_ADD(files, arena_format("%s/%s", name, names.items[i]));
    for (size_t i = 0; is_whole && i < folders.count; i++)
        is_whole = walk(folder, arena_format("%s/%s", name, folders.items[i]), files, depth + 1);
    return is_whole;
}

bool git_folder_walk(struct git_folder folder, const char *name, struct string_list *files)
{
    return walk(folder, name, files, 0);
}

/* `place` was opened with O_PATH, so that no FIFO or device is ever opened for reading. */
static struct git_file read_regular(int place, const struct stat *status)
{
    size_t size = (size_t)status->st_size;
    int fd = size <= FILE_SIZE_MAX ? open(beneath_alias(place).text, O_RDONLY | O_CLOEXEC) : -1;
    char *bytes = fd >= 0 ? arena_alloc(size + 1) : NULL;
    bool is_read = bytes && read(fd, bytes, size) == (ssize_t)size;

    close(fd);
    if (!is_read)
        return (struct git_file){GIT_FILE_UNUSABLE, slice_of("")};
    return (struct git_file){
        GIT_FILE_REGULAR, {bytes, size}, (status->st_mode & S_IXUSR) != 0, status->st_mtim};
}

struct git_file git_folder_read(struct git_folder folder, const char *name)
{
    int place = git_folder_open(folder, name, O_PATH | O_NOFOLLOW);
    struct git_file file = {GIT_FILE_UNUSABLE, slice_of("")};
    char target[PATH_MAX];
    struct stat status;

    if (place < 0) {
        file.kind = errno == ENOENT || errno == ENOTDIR ? GIT_FILE_ABSENT : GIT_FILE_UNUSABLE;
        return file;
    }

    ssize_t length = readlinkat(place, "", target, sizeof target);
    if (length > 0)
        file = (struct git_file){GIT_FILE_LINK, slice_of(arena_copy((struct slice){target, (size_t)length}))};
    else if (fstat(place, &status) == 0 && S_ISREG(status.st_mode))
        file = read_regular(place, &status);
    else if (fstat(place, &status) == 0 && S_ISDIR(status.st_mode))
        file.kind = GIT_FILE_ABSENT; /* as the folder of the branch a/b is, to the branch a */
    close(place);
    return file;
}

struct git_file git_file_of(const char *text)
{
    return (struct git_file){text ? GIT_FILE_REGULAR : GIT_FILE_ABSENT, slice_of(text ? text : "")};
}

static const char *lock_of(const char *name)
{
    return arena_format("%s.lock", name);
}

static int unlink_in(struct git_folder folder, const char *name, int flags)
{
    int parent = open_parent(folder, name);
    int result = parent >= 0 ? unlinkat(parent, last_name(name), flags) : -1;
    int error = errno;

    close(parent);
    errno = error;
    return result;
}

void git_folder_unlock(struct git_folder folder, const char *name)
{
    unlink_in(folder, lock_of(name), 0);
}

bool git_folder_lock(struct git_folder folder, const char *name, struct git_file fresh)
{
    int fd = git_folder_open(folder, lock_of(name), O_WRONLY | O_CREAT);

    if (fd < 0)
        return false;

    /* Git compares an index's time with those of its files, to find changes within one tick. */
    bool is_written = write(fd, fresh.content.data, fresh.content.length) == (ssize_t)fresh.content.length &&
                      (!fresh.is_executable || fchmod(fd, folder.is_for_any_user ? 0777 : 0755) == 0) &&
                      (fresh.modified.tv_sec == 0 ||
                       futimens(fd, (struct timespec[]){fresh.modified, fresh.modified}) == 0);
    is_written &= close(fd) == 0;
    if (!is_written)
        git_folder_unlock(folder, name);
    return is_written;
}

/* Git takes an empty rebase-merge for a rebase in progress. It needs `refs`, and so keeps the folders near
 * that. */
static void remove_empty_parents(struct git_folder folder, const char *name)
{
    for (name = parent_of(name); name[0] && strcmp(parent_of(name), "refs") != 0 &&
                                 strcmp(name, "refs") != 0 && unlink_in(folder, name, AT_REMOVEDIR) == 0;)
        name = parent_of(name);
}

bool git_folder_commit(struct git_folder folder, const char *name, struct git_file fresh)
{
    int parent = open_parent(folder, name);
    const char *last = last_name(name);
    bool is_done;

    unlinkat(parent, last, AT_REMOVEDIR);
    if (fresh.kind == GIT_FILE_REGULAR)
        is_done = renameat(parent, lock_of(last), parent, last) == 0;
    else
        is_done = unlinkat(parent, last, 0) == 0 || errno == ENOENT || errno == EISDIR;
    if (is_done && fresh.kind == GIT_FILE_LINK)
        is_done = symlinkat(fresh.content.data, parent, last) == 0;
    if (!is_done || fresh.kind != GIT_FILE_REGULAR)
        unlinkat(parent, lock_of(last), 0);
    close(parent);
    if (fresh.kind == GIT_FILE_ABSENT)
        remove_empty_parents(folder, name);
    return is_done;
}

static bool is_same(struct git_file one, struct git_file other)
{
    return one.kind == other.kind && one.content.length == other.content.length &&
           memcmp(one.content.data, other.content.data, one.content.length) == 0;
}

bool git_folder_replace(struct git_folder folder, const char *name, const struct git_file *expected,
                        struct git_file fresh)
{
    if (!git_folder_lock(folder, name, fresh))
        return false;
    if (!expected || is_same(*expected, git_folder_read(folder, name)))
        return git_folder_commit(folder, name, fresh);
    git_folder_unlock(folder, name);
    return false;
}

static bool remove_tree(struct git_folder folder, const char *name, unsigned depth)
{
    struct arena_mark mark = arena_mark();
    struct string_list folders = {0};
    struct string_list files = {0};
    bool is_gone = depth < DEPTH_MAX && git_folder_list(folder, name, &folders, &files);

    for (size_t i = 0; i < files.count; i++)
        unlink_in(git_folder_in(folder, name), files.items[i], 0);
    for (size_t i = 0; i < folders.count; i++)
        remove_tree(git_folder_in(folder, name), folders.items[i], depth + 1);
    is_gone = is_gone && (unlink_in(folder, name, AT_REMOVEDIR) == 0 || errno == ENOENT);
    arena_release(mark);
    return is_gone;
}

bool git_folder_remove(struct git_folder folder, const char *name)
{
    folder.inotify = 0;
    return remove_tree(folder, name, 0);
}
