#include "sandbox/local/tools.h"

#include "sandbox/local/view.h"
#include "system/file.h"
#include "system/path.h"
#include "system/state_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define STEPS_MAX 8
#define SCRIPT_READ_MAX KIB
#define FOLLOWED_MOUNTS_MAX (MOUNTS_MAX - 60) /* the rest is for git and the guards */

/*
 * Credentials lie beside a tool's programs (.cargo/credentials.toml, etc/npmrc, .local/share), so its folder
 * is never mounted whole. These are the neighbours of a bin or shims folder that hold code.
 */
static const char *const neighbours[] = {
    "bin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "versions",
    "version",
    "plugins",
    "pyenv.d",
    "pyvenv.cfg",
    "conda-meta",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "Cellar",
    "opt",
    "etc/ca-certificates",
    "etc/openssl@3",
    "share/git-core",
    "share/terminfo",
    "share/zoneinfo",
    "share/locale",
    "conf/security",
    "release",
    "installs",
};

/* What more the tools in a folder of the home need. */
static const char *const companions[][2] = {
    {".volta/bin", ".volta/tools"},
    {".volta/bin", ".volta/layout.v3"},
    {".volta/bin", ".volta/layout.v4"},
    {".cargo/bin", ".rustup/toolchains"},
    {".cargo/bin", ".rustup/settings.toml"},
    {".local/bin", ".local/pipx/venvs"},
    {".local/bin", ".local/share/pipx/venvs"},
    {".local/bin", ".local/pipx/shared"},
    {".local/bin", ".local/share/pipx/shared"},
    {".local/bin", ".local/share/uv/python"},
    {".local/bin", ".local/share/uv/tools"},
};

static bool is_private(const char *path)
{
    struct private_folders private = state_folder_and_other_private();

    for (size_t i = 0; i < private.count; i++) {
        if (path_is_within(private.items[i].path, path))
            return true;
    }
    return path_is_within(path, state_folder()) || path_is_within("/tmp", path);
}

/* Returns whether the sandbox will see it. */
static bool offer(struct mounts *mounts, const char *path)
{
    const char *real = path_real(path);

    if (!real || is_private(real))
        return false;
    if (view_is_system(path) && !(view_is_system(view_home()) && path_is_within(path, view_home())))
        return true;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (path_is_within(path, mount->target) && strcmp(mount->source, mount->target) == 0)
            return true;
        /* A sandbox may have written this, and a link there could lead anywhere. */
        if (mount->access == MOUNT_WRITABLE && path_is_within(path, mount->source) && strcmp(real, path) != 0)
            return false;
        if (strcmp(mount->target, path) == 0)
            return true;
    }
    mounts_append(mounts, (struct mount){real, path, MOUNT_READ_ONLY});
    return true;
}

static void offer_with_needs(struct mounts *mounts, const char *folder)
{
    const char *name = strrchr(folder, '/');
    const char *parent = path_parent(folder);

    if ((strcmp(name, "/bin") != 0 && strcmp(name, "/shims") != 0) || strcmp(parent, view_home()) == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        offer(mounts, path_tidy(arena_format("%s/%s", parent, neighbours[i])));
    if (file_is_regular(
            arena_format("%s/go.env", parent))) /* Go's own root, with its compilers and library */
        offer(mounts, parent);
    for (size_t i = 0; i < COUNT_OF(companions); i++) {
        if (strcmp(folder, arena_format("%s/%s", view_home(), companions[i][0])) == 0)
            offer(mounts, arena_format("%s/%s", view_home(), companions[i][1]));
    }
}

/* Any other folder may be a project or a tool's settings, with credentials beside the program. */
static bool is_only_for_programs(const char *folder)
{
    static const char *const patterns[] = {"*/bin", "*/libexec", "*/libexec/*", "*/lib/*", "*/versions/*"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], folder, 0) == 0)
            return true;
    }
    return false;
}

/* A path in a folder of packages needs the packages beside it, and a program in bin its neighbours. */
static void offer_installation(struct mounts *mounts, const char *program)
{
    const char *packages = strstr(program, "/node_modules/");
    const char *folder = path_parent(program);

    if (packages) {
        offer(mounts,
              arena_copy((struct slice){program, (size_t)(packages - program) + strlen("/node_modules")}));
        return;
    }
    if (!is_only_for_programs(folder) || !offer(mounts, folder))
        offer(mounts, program);
    offer_with_needs(mounts, folder);
}

/* As `npm link` leaves it: in a project of the user's, of which only the code is offered. */
static void offer_linked_package(struct mounts *mounts, const char *program)
{
    static const char *const parts[] = {"package.json", "node_modules", "bin", "lib", "dist", "src"};
    const char *root = path_parent(program);

    for (int depth = 0; depth < 2 && !file_is_regular(arena_format("%s/package.json", root)); depth++)
        root = path_parent(root);
    for (size_t i = 0; i < COUNT_OF(parts) && file_is_regular(arena_format("%s/package.json", root)); i++)
        offer(mounts, arena_format("%s/%s", root, parts[i]));
    offer(mounts, program);
}

static void add_program(struct string_list *programs, const char *text)
{
    text += strspn(text, " \"'");
    const char *word = arena_copy((struct slice){text, strcspn(text, " \t\r\n\"'")});

    if (word[0] == '/')
        STRING_LIST_ADD(programs, path_tidy(word));
    else if (word[0] == '~' || slice_starts_with(slice_of(word), "$HOME/"))
        STRING_LIST_ADD(programs, path_tidy(arena_format("%s%s", view_home(), word + strcspn(word, "/"))));
}

/* What a link leads to; or a script's interpreter, and the program that it only wraps. */
static struct string_list next_steps(const char *path)
{
    struct string_list programs = {0};
    char text[PATH_MAX] = "";

    if (readlink(path, text, sizeof text - 1) > 0) {
        STRING_LIST_ADD(&programs,
                        path_tidy(arena_format("%s/%s", text[0] == '/' ? "" : path_parent(path), text)));
        return programs;
    }
    int fd = file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (read(fd, text, SCRIPT_READ_MAX) > 2 && strncmp(text, "#!", 2) == 0) {
        add_program(&programs, text + 2);
        add_program(&programs, strstr(text, "\nexec ") ? strstr(text, "\nexec ") + strlen("\nexec ") : "");
    }
    close(fd);
    return programs;
}

static bool is_writable(const struct mounts *mounts, const char *path)
{
    const char *folder = path_real(path_parent(path));

    return !folder || mounts_places_of(mounts, folder, MOUNT_WRITABLE).count > 0;
}

/*
 * A link that a sandbox may have written is not followed, unless it is a virtual environment's, to a Python.
 * Only a program is ever offered, so that no link can bring a key file.
 */
static void follow(struct mounts *mounts, const char *program, int steps_left)
{
    struct string_list programs = steps_left > 0 ? next_steps(program) : (struct string_list){0};

    for (size_t i = 0; i < programs.count; i++) {
        const char *next = programs.items[i];
        const char *real = path_real(next);

        if (!real || !file_is_regular(real) || access(real, X_OK) != 0 ||
            (is_writable(mounts, program) && fnmatch("*/bin/python*", real, 0) != 0))
            continue;
        if (!mounts_showing_at(mounts, next) && !view_is_system(next) && !is_writable(mounts, next))
            offer_installation(mounts, next);
        if (strstr(next, "/node_modules/") && !strstr(real, "/node_modules/") && !is_writable(mounts, next) &&
            !is_writable(mounts, program))
            offer_linked_package(mounts, real);
        follow(mounts, next, steps_left - 1);
    }
}

static void follow_all(struct mounts *mounts, const char *folder)
{
    DIR *listing = view_is_system(folder) && strcmp(folder, "/usr/local/bin") != 0 ? NULL : opendir(folder);

    for (const struct dirent *entry;
         listing && mounts->count < FOLLOWED_MOUNTS_MAX && (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR)
            follow(mounts, arena_format("%s/%s", folder, entry->d_name), STEPS_MAX);
    }
    if (listing)
        closedir(listing);
}

const char *tools_mount(struct mounts *mounts)
{
    const char *folders = getenv("PATH");
    struct string_list path = {0};

    for (struct slice rest = slice_of(folders ? folders : ""); rest.length > 0;) {
        const char *entry = arena_copy(slice_cut(&rest, ':'));
        const char *folder = path_tidy(entry);

        if (entry[0] != '/' || !offer(mounts, folder))
            continue;
        STRING_LIST_ADD(&path, folder);
        offer_with_needs(mounts, folder);
    }
    for (size_t i = 0; i < path.count; i++)
        follow_all(mounts, path.items[i]);
    STRING_LIST_ADD(&path, SYSTEM_PATH);
    return string_list_join(path, ":");
}
