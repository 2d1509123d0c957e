#include "sandbox/files/files.h"

#include "base/random_id.h"
#include "sandbox/control/operation.h"
#include "sandbox/files/file_path.h"
#include "system/beneath.h"
#include "system/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct call {
    const char *operation;
    const char *given;
    struct mount_table table;
    struct file_path path;
    struct operation announced;
};

/* `cause` is NULL after a success. */
static bool finish(struct call *call, const char *cause, struct error *error)
{
    close(call->announced.socket);
    return !cause || error_add(error, "cannot %s %.300s: %s", call->operation, call->given, cause);
}

static const char *cause_of(int error)
{
    if (error == ENOSYS)
        return "file calls need Linux 5.6 or later";
    return error == ELOOP ? "its symbolic links form a loop, or changed during the call" : strerror(error);
}

/* The folders of mounts that are directly in this one, or on the way from it. */
static struct string_list ways_to_mounts(const struct call *call)
{
    struct string_list names = {0};

    for (size_t i = 0; !call->path.mount && i < call->table.mounts.count; i++) {
        const char *target = call->table.mounts.items[i].target;
        if (!path_is_within(target, call->path.text))
            continue;
        struct slice rest = slice_of(target + strlen(call->path.text) + 1);
        const char *name = arena_copy(slice_cut(&rest, '/'));
        if (names.count == 0 || strcmp(names.items[names.count - 1], name) != 0)
            STRING_LIST_ADD(&names, name);
    }
    return names;
}

static const char *shared_folders(const struct mounts *mounts)
{
    struct string_list targets = {0};

    for (size_t i = 0; i < mounts->count; i++) {
        if (!mounts->items[i].is_guard && mounts->items[i].access <= MOUNT_READ_ONLY)
            STRING_LIST_ADD(&targets, arena_printable(mounts->items[i].target));
    }
    return string_list_join(targets, ", ");
}

/* Returns NULL if it may go ahead. */
static const char *begin(struct call *call, const struct sandbox_state *state)
{
    const char *reason = NULL;
    const char *cause = NULL;
    struct string_list subject = {0};

    call->table = state->mount_table;
    call->path = file_path_resolve(&call->table, call->given);
    const struct mount *mount = call->path.mount;
    bool is_on_the_way = strcmp(call->operation, "list") == 0 && ways_to_mounts(call).count > 0;

    if (call->path.error) {
        cause = cause_of(call->path.error);
    } else if (slice_starts_with(slice_of(call->given), "~/")) {
        cause = "only a shell expands ~. Write the whole path, or ./~ for a folder of that name";
    } else if (mount && mount->access == MOUNT_TMPFS) {
        reason = OPERATION_NOT_MOUNTED;
        cause = arena_format("%s is in the sandbox's memory, which only a command can reach",
                             arena_printable(mount->target));
    } else if (!is_on_the_way && (!mount || mount->access > MOUNT_READ_ONLY)) {
        reason = call->path.has_escaped ? OPERATION_PATH_ESCAPE : OPERATION_NOT_MOUNTED;
        cause = arena_format(
            "it %s the files that the sandbox shares with the host, in %s. Only a command can reach others",
            call->path.has_escaped ? "leads out of" : "is not among", shared_folders(&call->table.mounts));
    } else if (mount && mount->access == MOUNT_READ_ONLY && strcmp(call->operation, "write") == 0) {
        reason = OPERATION_READ_ONLY;
        cause = arena_format("%s is read-only", arena_printable(mount->target));
    }
    const char *resolved = call->path.text[0] ? call->path.text : "/";
    struct error refusal = {0};

    STRING_LIST_ADD(&subject, cause ? call->given : resolved);
    if (!operation_begin(&call->announced, state,
                         (struct operation_request){call->operation, reason, subject}, &refusal))
        cause = arena_string(error_cause(&refusal).text);
    error_clear(&refusal);
    return cause;
}

static const char *check_regular(const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return NULL;
    return S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a regular file";
}

/*
 * Opening a FIFO or a device is an act in itself, so the type is known first. A lease would hold up a
 * blocking open.
 */
int files_open(const struct sandbox_state *state, const char *path, uint64_t *size, struct error *error)
{
    int fd = -1;
    struct call call = {"read", path};
    const char *cause = begin(&call, state);
    int handle = cause ? -1 : file_path_open(&call.path, strlen(call.path.text), O_PATH);
    struct stat status = {0};

    if (!cause)
        cause = handle >= 0 && fstat(handle, &status) == 0 ? check_regular(&status) : cause_of(errno);
    if (!cause && (fd = open(beneath_alias(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
        cause = errno == EWOULDBLOCK ? "the sandbox holds a lease on it" : cause_of(errno);
    *size = (uint64_t)status.st_size;
    close(handle);
    return finish(&call, cause, error) ? fd : -1;
}

/* A caller may have handed down streams that do not block. */
static bool awaits(int fd, short events)
{
    return errno == EAGAIN && poll(&(struct pollfd){fd, events}, 1, -1) > 0;
}

bool files_copy(int from, int to, uint64_t most)
{
    static char bytes[128 * KIB];

    while (most > 0) {
        ssize_t count = read(from, bytes, most < sizeof bytes ? most : sizeof bytes);
        if (count == 0 || (count < 0 && !awaits(from, POLLIN)))
            return count == 0;
        for (ssize_t done = 0; done < count;) {
            ssize_t written = write(to, bytes + done, (size_t)(count - done));
            if (written < 0 && !awaits(to, POLLOUT))
                return false;
            done += written > 0 ? written : 0;
        }
        most -= count > 0 ? (uint64_t)count : 0;
    }
    return true;
}

/* The folder that is the first `length` bytes of the path, made if need be. -1 with errno set. */
static int make_folder(const struct file_path *path, size_t length)
{
    int fd = file_path_open(path, length, O_PATH | O_DIRECTORY);

    if (fd >= 0 || errno != ENOENT || length == strlen(path->mount->target))
        return fd;
    struct slice name = slice_tail((struct slice){path->text, length}, '/');
    int parent = make_folder(path, length - name.length - 1);
    if (parent < 0)
        return -1;
    int error = mkdirat(parent, arena_copy(name), 0777) == 0 || errno == EEXIST ? 0 : errno;
    close(parent);
    errno = error;
    return error ? -1 : file_path_open(path, length, O_PATH | O_DIRECTORY);
}

/*
 * The draft has no name until it is whole, where the file system allows, so an interrupted call leaves
 * nothing.
 */
static const char *replace(int folder, const char *name, int source)
{
    const char *draft = arena_format(".postern-%.16s", random_id().text);
    struct stat old;
    bool exists = fstatat(folder, name, &old, AT_SYMLINK_NOFOLLOW) == 0;

    if (exists && check_regular(&old))
        return check_regular(&old);
    int fd = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    bool is_named = fd < 0;
    if (is_named)
        fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool is_done =
        fd >= 0 && (!exists || fchmod(fd, old.st_mode & 0777) == 0) && files_copy(source, fd, UINT64_MAX) &&
        fsync(fd) == 0 &&
        (is_named || linkat(AT_FDCWD, beneath_alias(fd).text, folder, draft, AT_SYMLINK_FOLLOW) == 0) &&
        renameat(folder, draft, folder, name) == 0;
    const char *cause = is_done ? NULL : cause_of(errno);

    if (!is_done)
        unlinkat(folder, draft, 0);
    close(fd);
    return cause;
}

bool files_write(const struct sandbox_state *state, const char *path, int source, struct error *error)
{
    struct call call = {"write", path};
    const char *cause = begin(&call, state);
    struct slice last = slice_tail(slice_of(path), '/');

    if (!cause && last.length <= 2 && slice_span(last, ".") == last.length)
        cause = "a path that ends with a slash or with dots is a folder's";
    if (!cause && strcmp(call.path.text, call.path.mount->target) == 0)
        cause = "it is a mount of its own, which cannot be replaced";
    if (cause)
        return finish(&call, cause, error);
    if (state->has_other_user)
        umask(0); /* the sandbox is another user, and must be able to change it */
    const char *name = strrchr(call.path.text, '/') + 1;
    int folder = make_folder(&call.path, (size_t)(name - call.path.text) - 1);

    cause = folder < 0 ? cause_of(errno) : replace(folder, name, source);
    close(folder);
    return finish(&call, cause, error);
}

static const char *type_word(mode_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    return S_ISLNK(mode) ? "link" : "other";
}

static void describe(int folder, const char *name, file_entry_handler *take, void *context)
{
    char link[PATH_MAX];
    struct stat status;

    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    ssize_t length = S_ISLNK(status.st_mode) ? readlinkat(folder, name, link, sizeof link - 1) : 0;
    link[length > 0 ? length : 0] = '\0';
    take(&(struct file_entry){name, type_word(status.st_mode), link,
                              S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0, status.st_mtime},
         context);
}

bool files_list(const struct sandbox_state *state, const char *path, file_entry_handler *take, void *context,
                struct error *error)
{
    struct call call = {"list", path};
    const char *cause = begin(&call, state);
    struct string_list ways = ways_to_mounts(&call);
    struct dirent **entries = NULL;

    for (size_t i = 0; !cause && i < ways.count; i++)
        take(&(struct file_entry){ways.items[i], "directory", ""}, context);
    if (cause || !call.path.mount)
        return finish(&call, cause, error);
    int folder = file_path_open(&call.path, strlen(call.path.text), O_RDONLY | O_DIRECTORY);
    int count = folder >= 0 ? scandirat(folder, ".", &entries, NULL, alphasort) : -1;

    cause = count < 0 ? cause_of(errno) : NULL;
    for (int i = 0; i < count; i++) {
        describe(folder, entries[i]->d_name, take, context);
        free(entries[i]);
    }
    free(entries);
    close(folder);
    return finish(&call, cause, error);
}
