#include "sandbox/local/view.h"

#include "sandbox/files/scratch.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* On openSUSE the list of authorities links into /var/lib. On NixOS and Guix System, all programs are in the
 * store. */
static const char *const system_folders[] = {
    "/usr",       "/bin",      "/sbin", "/lib", "/lib32",
    "/lib64",     "/libx32",   "/etc",  "/opt", "/var/lib/ca-certificates",
    "/nix/store", "/gnu/store"};

/* Where keys are kept, and how deep to look. All of /usr and /opt would take seconds. */
static const struct {
    const char *folder;
    unsigned depth;
} key_places[] = {{"/etc", 16}, {"/usr/local/etc", 16}, {"/opt", 2}};

bool view_is_system(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
        if (path_is_within(path, system_folders[i]))
            return true;
    }
    return false;
}

const char *view_home(void)
{
    const char *home = getenv("HOME");
    const char *real = home && home[0] == '/' ? path_real(home) : NULL;

    return real && strcmp(real, "/") != 0 ? real : SANDBOX_HOME;
}

/* A read-only mount does not stop connect(2), so the sockets that the host has bound are covered. */
static struct string_list host_sockets(void)
{
    struct string_list paths = {0};
    FILE *table = fopen("/proc/net/unix", "re");
    char line[512];

    while (table && fgets(line, sizeof line, table)) {
        const char *path = strstr(line, " /");
        const char *real = path ? path_real(arena_copy(slice_trim(slice_of(path)))) : NULL;

        if (real && !string_list_has(paths, real))
            STRING_LIST_ADD(&paths, real);
    }
    if (table)
        fclose(table);
    return paths;
}

static void cover_sockets(struct string_list *argv, struct string_list sockets, const char *source,
                          const char *target)
{
    for (size_t i = 0; i < sockets.count; i++) {
        if (path_is_within(path_parent(sockets.items[i]), source))
            STRING_LIST_ADD(argv, "--ro-bind", "/dev/null", path_moved(sockets.items[i], source, target));
    }
}

/* One that a later mount covers cannot be reached, and needs no size. */
static void cover_earlier(struct view *view, const char *target)
{
    size_t kept = 0;

    for (size_t i = 0; i < view->sized_count; i++) {
        if (!path_is_within(view->sized[i].path, target))
            view->sized[kept++] = view->sized[i];
    }
    view->sized_count = kept;
}

/* `size` is 0 for the kernel's default. */
static void add_tmpfs(struct view *view, struct string_list *argv, const char *target, uint64_t size)
{
    cover_earlier(view, target);
    STRING_LIST_ADD(argv, "--tmpfs", target);
    if (size == 0)
        return;
    view->sized = arena_grow(view->sized, view->sized_count, sizeof *view->sized);
    view->sized[view->sized_count++] = (struct scratch_folder){target, size};
}

/* It can be written like any tmpfs, so under a memory limit it has room for little but mount points. */
static void cover_folder(const struct spec *spec, struct view *view, struct string_list *argv,
                         const char *folder)
{
    add_tmpfs(view, argv, folder, spec->settings.resources.memory ? 4 * KIB : 0);
}

/* The sandbox has the caller's uid and groups, so it could read what only they may. For root that is all. */
static void cover_keys(const struct spec *spec, struct view *view, struct string_list *argv,
                       const char *folder, unsigned depth)
{
    DIR *listing = depth > 0 ? opendir(folder) : NULL;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat status;
        if (entry->d_type == DT_LNK || strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        bool is_folder = S_ISDIR(status.st_mode);
        bool is_public = status.st_mode & (is_folder ? S_IXOTH : S_IROTH);
        if (is_public && !is_folder)
            continue;

        const char *path = arena_format("%s/%s", folder, entry->d_name);
        if (is_public)
            cover_keys(spec, view, argv, path, depth - 1);
        else if (is_folder && access(path, X_OK) == 0)
            cover_folder(spec, view, argv, path);
        else if (!is_folder && access(path, R_OK) == 0)
            STRING_LIST_ADD(argv, "--ro-bind", "/dev/null", path);
    }
    if (listing)
        closedir(listing);
}

static void add_system(const struct spec *spec, struct view *view, struct string_list *argv,
                       struct string_list sockets)
{
    struct private_folders private = state_folder_and_other_private();

    for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
        const char *folder = system_folders[i];
        const char *real = path_real(folder);
        if (real && strcmp(real, folder) != 0 && view_is_system(real)) {
            STRING_LIST_ADD(argv, "--symlink", real, folder);
        } else if (real) {
            STRING_LIST_ADD(argv, "--ro-bind", real, folder);
            cover_sockets(argv, sockets, real, folder);
        }
    }
    for (size_t i = 0; i < COUNT_OF(key_places); i++) {
        const char *real = path_real(key_places[i].folder);
        if (real && view_is_system(real))
            cover_keys(spec, view, argv, real, key_places[i].depth);
    }
    for (size_t i = 0; i < private.count; i++) {
        if (view_is_system(private.items[i].path))
            cover_folder(spec, view, argv, private.items[i].path);
    }
    /* bwrap leaves /proc/sys writable in some versions, and root's uid needs no capability to write there. */
    STRING_LIST_ADD(argv, "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev",
                    "--ro-bind-try", "/sys/devices/system/cpu", "/sys/devices/system/cpu", "--symlink",
                    "/run", "/var/run");
}

/* Another sandbox on the same folder could put a link in the way between our checks and the mount. */
static int open_unmoved(const char *source, struct error *error)
{
    int fd = open(source, O_PATH | O_CLOEXEC);
    const char *opened = fd >= 0 ? path_real(arena_format("/proc/self/fd/%d", fd)) : NULL;

    if (opened && strcmp(opened, source) == 0)
        return fd;
    error_add(error, "cannot mount %s: %s", source, opened ? "it has just been replaced" : strerror(errno));
    close(fd);
    return -1;
}

bool view_build(const struct spec *spec, struct view *view, struct string_list *argv, int *fds,
                size_t *fd_count, struct error *error)
{
    struct string_list sockets = host_sockets();

    struct scratch_folders scratch = scratch_folders_of(spec, spec->home);

    add_system(spec, view, argv, sockets);
    for (size_t i = 0; i < COUNT_OF(scratch.items); i++)
        add_tmpfs(view, argv, scratch.items[i].path, scratch.items[i].size);
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];

        cover_earlier(view, mount->target);
        if (mount->access == MOUNT_HIDDEN) {
            STRING_LIST_ADD(argv, "--ro-bind", mount->stand_in ? mount->stand_in : "/dev/null",
                            mount->target);
            continue;
        }
        if (mount->access == MOUNT_TMPFS) {
            add_tmpfs(view, argv, mount->target, mount->size);
            continue;
        }
        int fd = open_unmoved(mount->source, error);
        if (fd < 0)
            return false;
        STRING_LIST_ADD(argv, mount->access == MOUNT_WRITABLE ? "--bind-fd" : "--ro-bind-fd",
                        arena_format("%zu", *fd_count), mount->target);
        fds[(*fd_count)++] = fd;
        if (mount->source != spec->supplied.folder)
            cover_sockets(argv, sockets, mount->source, mount->target);
    }
    if (spec->settings.resources.memory) /* it is a tmpfs too */
        STRING_LIST_ADD(argv, "--remount-ro", "/dev");
    STRING_LIST_ADD(argv, "--chdir", spec->working_folder);
    return true;
}
