#include "sandbox/files/mounts.h"

#include "init/protocol.h"
#include "system/docker_contexts.h"
#include "system/path.h"
#include "system/programs.h"
#include "system/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40

void mounts_append(struct mounts *mounts, struct mount mount)
{
    mounts->items = arena_grow(mounts->items, mounts->count, sizeof mount);
    mounts->items[mounts->count++] = mount;
}

static struct mount *find_target(const struct mounts *mounts, const char *target)
{
    for (size_t i = 0; i < mounts->count; i++) {
        if (strcmp(mounts->items[i].target, target) == 0)
            return &mounts->items[i];
    }
    return NULL;
}

static bool holds_engine_socket(const char *source)
{
    struct string_list sockets = docker_contexts_sockets();

    for (size_t i = 0; i < sockets.count; i++) {
        if (path_is_within(sockets.items[i], source))
            return true;
    }
    return strcmp(strrchr(source, '/'), "/docker.sock") == 0;
}

static bool check_source(const char *source, struct error *error)
{
    struct private_folders private = state_folder_and_other_private();

    for (size_t i = 0; i < private.count; i++) {
        const char *folder = private.items[i].path;

        if (path_is_within(folder, source))
            return error_add(error,
                             "cannot mount %s: it %s %s, with its keys and sockets. Choose a project's "
                             "folder, with --workspace or by changing into it",
                             source, strcmp(folder, source) == 0 ? "is" : "contains",
                             private.items[i].description);
    }
    if (holds_engine_socket(source))
        return error_add(error, "cannot mount %s: Docker's socket would make the sandbox root on the host",
                         source);
    if (path_is_within(path_parent(source), state_folder_for_workspaces()) ||
        !path_is_within(source, state_folder()))
        return true;
    return error_add(error, "cannot mount %s: it is a part of Postern's state, which no sandbox may reach",
                     source);
}

static bool check_target(const struct mounts *mounts, const char *target, bool is_own_path,
                         struct error *error)
{
    static const char *const needed[] = {INIT_FOLDER, "/proc", "/dev"};
    static const char *const shared[] = {"/tmp", "/var/tmp", "/usr", "/etc", "/opt"};

    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (path_is_within(needed[i], target) || path_is_within(target, INIT_FOLDER))
            return error_add(error, "cannot mount on %s: the sandbox needs that place. Choose another",
                             target);
    }
    for (size_t i = 0; is_own_path && i < COUNT_OF(shared); i++) {
        if (path_is_within(shared[i], target))
            return error_add(
                error, "%s is the system's, and cannot be the workspace: choose a project's folder", target);
    }
    if (!is_own_path && strpbrk(target, ":\n"))
        return error_add(error, "cannot mount on %s: a target cannot have a colon or a line break", target);
    if (!find_target(mounts, target))
        return true;
    return error_add(error, "two mounts have the target %s: keep one", target);
}

bool mounts_add(struct mounts *mounts, const char *source, const char *target, enum mount_access access,
                struct error *error)
{
    const char *real = path_real(source);

    if (!real)
        return error_add(error, "cannot mount \"%s\": %s", source, strerror(errno));
    struct mount mount = {real, path_tidy(target ? target : real), access, .given = source};
    if (!check_source(real, error) || !check_target(mounts, mount.target, !target, error))
        return false;
    mounts_append(mounts, mount);
    return true;
}

bool mounts_add_tmpfs(struct mounts *mounts, const char *target, uint64_t size, struct error *error)
{
    if (!check_target(mounts, path_tidy(target), false, error))
        return false;
    mounts_append(mounts, (struct mount){"tmpfs", path_tidy(target), MOUNT_TMPFS, .size = size});
    return true;
}

/* The mount that was asked for and shows at this place in the sandbox, leaving `except` aside. */
static const struct mount *showing_at(const struct mounts *mounts, const char *target,
                                      const struct mount *except)
{
    const struct mount *deepest = NULL;

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount != except && !mount->is_guard && path_is_within(target, mount->target) &&
            (!deepest || path_is_within(mount->target, deepest->target)))
            deepest = mount;
    }
    return deepest;
}

const struct mount *mounts_showing_at(const struct mounts *mounts, const char *target)
{
    return showing_at(mounts, target, NULL);
}

static bool is_in_a_hidden_one(const struct mounts *mounts, const char *target)
{
    for (size_t i = 0; i < mounts->count; i++) {
        if (mounts->items[i].stand_in && path_is_within(target, mounts->items[i].target))
            return true;
    }
    return false;
}

struct string_list mounts_places_of(const struct mounts *mounts, const char *path, enum mount_access access)
{
    struct string_list places = {0};

    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *outer = &mounts->items[i];

        if (outer->is_guard || outer->access != access || !path_is_within(path, outer->source))
            continue;

        const char *target = path_moved(path, outer->source, outer->target);
        if (showing_at(mounts, target, NULL) == outer && !is_in_a_hidden_one(mounts, target))
            STRING_LIST_ADD(&places, target);
    }
    return places;
}

static bool can_be_replaced(const struct mounts *mounts, const char *path)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount->access == MOUNT_WRITABLE && path_is_within(path_parent(path), mount->source))
            return true;
    }
    return false;
}

/* Even a writable mount can then not be renamed or removed. */
void mounts_cover(struct mounts *mounts, struct mount guard)
{
    struct string_list places = mounts_places_of(mounts, guard.source, MOUNT_WRITABLE);

    if (guard.access == MOUNT_HIDDEN)
        string_list_add_all(&places, mounts_places_of(mounts, guard.source, MOUNT_READ_ONLY).items);
    guard.is_guard = true;
    for (size_t i = 0; i < places.count; i++) {
        struct mount *present = find_target(mounts, places.items[i]);

        guard.target = places.items[i];
        if (!present) {
            mounts_append(mounts, guard);
        } else if (present->access < guard.access) {
            present->access = guard.access;
            present->stand_in = guard.stand_in;
        }
    }
}

static void cover(struct mounts *mounts, const char *path, enum mount_access access)
{
    mounts_cover(mounts, (struct mount){path, .access = access});
}

void mounts_pin(struct mounts *mounts, const char *folder)
{
    for (; folder[1]; folder = path_parent(folder))
        cover(mounts, folder, MOUNT_WRITABLE);
}

/* Covers a file and each folder on the way to it. Returns NULL, or a link that the sandbox could redirect. */
static const char *protect(struct mounts *mounts, const char *path, enum mount_access access)
{
    const char *at = path[0] == '/' ? "/" : path_real(".");
    struct slice rest = slice_of(path);

    if (!at)
        return path;
    mounts_pin(mounts, at);
    for (int links = 0; rest.length > 0;) {
        struct slice name = slice_cut(&rest, '/');
        const char *next = path_tidy(arena_format("%s/%.*s", at, SLICE_ARGS(name)));
        char link[PATH_MAX] = "";

        if (readlink(next, link, sizeof link - 1) < 0) {
            at = next;
            cover(mounts, at, MOUNT_WRITABLE);
        } else if (can_be_replaced(mounts, next) || ++links > LINKS_MAX) {
            return next;
        } else {
            at = link[0] == '/' ? "/" : at;
            rest = slice_of(arena_format("%s/%.*s", link, SLICE_ARGS(rest)));
        }
    }
    cover(mounts, at, access);
    return NULL;
}

static bool shares_a_device(const struct mounts *mounts, dev_t device)
{
    for (size_t i = 0; i < mounts->count; i++) {
        struct stat status;
        if (mounts->items[i].access == MOUNT_WRITABLE && stat(mounts->items[i].source, &status) == 0 &&
            status.st_dev == device)
            return true;
    }
    return false;
}

static bool protect_file(struct mounts *mounts, const char *path, enum mount_access access, const char *what,
                         struct error *error)
{
    struct stat status;

    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0)
        return true; /* a pipe, say, which has no name to guard */
    const char *link = protect(mounts, path, access);
    if (link)
        return error_add(error,
                         "cannot protect %s %s: the sandbox could redirect the symbolic link %s. Give the "
                         "file's real path",
                         what, path, link);
    if (status.st_nlink > 1 && shares_a_device(mounts, status.st_dev))
        return error_add(error,
                         "cannot protect %s %s: it has another name (a hard link), which the sandbox might "
                         "reach. Use a copy",
                         what, path);
    return true;
}

/* The host's git runs what these two say. Missing ones are made, or the sandbox could make them. */
static bool protect_policy_file(struct mounts *mounts, const char *path, struct error *error)
{
    const char *real = path_real(path);

    if (!protect_file(mounts, path, MOUNT_READ_ONLY, "the policy file", error))
        return false;
    for (size_t i = 0; real && i < mounts->count; i++)
        mounts->items[i].is_policy_file |=
            mounts->items[i].is_guard && strcmp(mounts->items[i].source, real) == 0;
    return true;
}

/* A link that an earlier sandbox left could have the mount point made somewhere else on the host. */
static bool make_mount_point(const struct mounts *mounts, const struct mount *mount, struct error *error)
{
    const struct mount *outer = mount->is_guard ? NULL : showing_at(mounts, mount->target, mount);
    struct stat status = {.st_mode = S_IFDIR};

    if (!outer || outer->access == MOUNT_TMPFS)
        return true;
    const char *point = path_moved(mount->target, outer->target, outer->source);
    for (const char *path = point; strcmp(path, outer->source) != 0; path = path_parent(path)) {
        struct stat step;
        if (lstat(path, &step) == 0 && S_ISLNK(step.st_mode))
            return error_add(error, "cannot mount on %s: %s is a symbolic link. Remove it", mount->target,
                             path);
    }
    /* An engine would make it as root, and the operator could not remove it. */
    if (outer->access == MOUNT_WRITABLE &&
        (mount->access == MOUNT_TMPFS || stat(mount->source, &status) == 0) &&
        path_make_folder(path_parent(point)))
        (void)(S_ISDIR(status.st_mode) ? mkdir(point, 0777) : mknod(point, S_IFREG | 0666, 0));
    return true;
}

static struct mounts copy_of(const struct mounts *mounts)
{
    struct mounts copy = {0};

    for (size_t i = 0; i < mounts->count; i++)
        mounts_append(&copy, mounts->items[i]);
    return copy;
}

/* With such a link, an earlier sandbox would have chosen what this one gets of the host. */
static bool check_way_to_source(const struct mounts *mounts, const struct mount *mount, struct error *error)
{
    const char *ways[] = {mount->given, mount->source};

    for (size_t i = 0; mount->given && i < COUNT_OF(ways); i++) {
        struct mounts scratch = copy_of(mounts);
        const char *link = protect(&scratch, ways[i], MOUNT_WRITABLE);
        if (link)
            return error_add(
                error,
                "cannot mount %s: a sandbox may have made the symbolic link %s. Check it, and give the "
                "real path",
                mount->given, link);
    }
    return true;
}

static int compare_targets(const void *one, const void *other)
{
    return strcmp(((const struct mount *)one)->target, ((const struct mount *)other)->target);
}

/* A folder that was only pinned must not open up one that is read-only. */
static void inherit_read_only(struct mounts *mounts, struct mount *inner)
{
    for (const struct mount *outer = mounts->items; outer < inner; outer++) {
        if (inner->is_guard && inner->access == MOUNT_WRITABLE && outer->access == MOUNT_READ_ONLY &&
            path_is_within(inner->target, outer->target) && path_is_within(inner->source, outer->source))
            inner->access = MOUNT_READ_ONLY;
    }
}

/* The empty stand-in of a folder has no place for them. */
static void drop_hidden(struct mounts *mounts)
{
    struct mounts kept = {0};

    for (size_t i = 0; i < mounts->count; i++) {
        if (!is_in_a_hidden_one(mounts, path_parent(mounts->items[i].target)))
            mounts_append(&kept, mounts->items[i]);
    }
    *mounts = kept;
}

bool mounts_guard(struct mounts *mounts, struct string_list policy_files, const char *audit_path,
                  struct string_list secret_files, struct error *error)
{
    drop_hidden(mounts);
    for (size_t i = 0, asked = mounts->count; i < asked; i++) {
        if (!check_way_to_source(mounts, &mounts->items[i], error) ||
            !make_mount_point(mounts, &mounts->items[i], error))
            return false;
    }
    for (size_t i = 0; i < policy_files.count; i++) {
        if (!protect_policy_file(mounts, policy_files.items[i], error))
            return false;
    }
    struct string_list programs = programs_installed(); /* the next `postern` on the host runs them */
    for (size_t i = 0; i < programs.count; i++)
        protect(mounts, programs.items[i], MOUNT_READ_ONLY);
    if (!protect_file(mounts, audit_path, MOUNT_HIDDEN, "the audit log", error))
        return false;
    for (size_t i = 0; i < secret_files.count; i++) {
        if (!protect_file(mounts, secret_files.items[i], MOUNT_HIDDEN, "the token file", error))
            return false;
    }
    if (mounts->count > MOUNTS_MAX)
        return error_add(error, "there are more than %d mounts: mount a folder that holds several of them",
                         MOUNTS_MAX);
    if (mounts->count > 0)
        qsort(mounts->items, mounts->count, sizeof *mounts->items, compare_targets);
    for (size_t i = 0; i < mounts->count; i++)
        inherit_read_only(mounts, &mounts->items[i]);
    return true;
}

/* It could, if protecting the file now would take anything more. */
bool mounts_expose(const struct mounts *mounts, const char *path)
{
    struct mounts wanted = copy_of(mounts);
    struct stat status;

    if (protect(&wanted, path, MOUNT_READ_ONLY) || wanted.count > mounts->count)
        return true;
    for (size_t i = 0; i < mounts->count; i++) {
        if (wanted.items[i].access != mounts->items[i].access)
            return true;
    }
    return stat(path, &status) == 0 && status.st_nlink > 1 && shares_a_device(mounts, status.st_dev);
}
