#include "system/state_folder.h"

#include "base/arena.h"
#include "system/path.h"

#include <errno.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder;

/* The XDG specification has a relative path ignored. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] == '/' ? value : NULL;
}

static const char *account_home(void)
{
    const struct passwd *account = getpwuid(getuid());

    return account ? arena_string(account->pw_dir) : NULL;
}

static const char *make_private(const char *path)
{
    struct stat status;

    if (!path_make_folder(path) || stat(path, &status) != 0)
        return NULL;
    if (status.st_uid != geteuid() || !S_ISDIR(status.st_mode)) {
        errno = status.st_uid != geteuid() ? EPERM : ENOTDIR;
        return NULL;
    }
    return (status.st_mode & 077) == 0 || chmod(path, 0700) == 0 ? path_real(path) : NULL;
}

bool state_folder_open(struct error *error)
{
    const char *base = absolute_variable("XDG_STATE_HOME");
    const char *home = absolute_variable("HOME") ? absolute_variable("HOME") : account_home();
    const char *path =
        arena_format("%s/postern", base ? base : arena_format("%s/.local/state", home ? home : ""));

    folder = make_private(path);
    if (!folder || !path_make_folder(arena_format("%s/sandboxes", folder)) ||
        !path_make_folder(arena_format("%s/logs", folder)))
        return error_add(error,
                         "cannot use the state folder %s: %s. Set XDG_STATE_HOME to a folder of your own",
                         path, strerror(errno));
    return true;
}

const char *state_folder(void)
{
    return folder;
}

const char *state_folder_for_workspaces(void)
{
    return arena_format("%s/workspaces", folder);
}

struct private_folders state_folder_and_other_private(void)
{
    const char *const rows[][2] = {
        {absolute_variable("HOME"), "the home folder"},
        {account_home(), "the home folder"},
        {folder, "Postern's state folder"},
        {absolute_variable("XDG_RUNTIME_DIR"), "the runtime folder"},
        {"/run", "the runtime folder"},
    };
    struct private_folders folders = {0};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *real = rows[i][0] ? path_real(rows[i][0]) : NULL;
        if (!real)
            continue;
        folders.items[folders.count].path = real;
        folders.items[folders.count++].description = rows[i][1];
    }
    return folders;
}
