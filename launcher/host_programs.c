#include "launcher/host_programs.h"

#include "sandbox/environment.h"
#include "system/path.h"

#include <unistd.h>

#define TIMEOUT_MS 30000

/* The home folder, and what is above it, can be no workspace. */
static bool may_be_sandbox_writable(const char *path, const char *folder)
{
    const char *real = folder && folder[0] ? path_real(folder) : NULL;
    const char *home = path_real(environment_or("HOME", "/"));

    return real && !path_is_within(home ? home : "/", real) &&
           (path_is_within(path_tidy(path), real) ||
            (path_real(path) && path_is_within(path_real(path), real)));
}

bool host_programs_distrust(const char *path, const char *workspace)
{
    return may_be_sandbox_writable(path, ".") || may_be_sandbox_writable(path, workspace);
}

/* An activated virtual environment in the project is the usual case. */
static struct string_list trusted_path(const char *workspace)
{
    struct string_list folders = {0};

    for (struct slice rest = slice_of(environment_or("PATH", "")); rest.length > 0;) {
        const char *folder = arena_copy(slice_cut(&rest, ':'));

        if (folder[0] == '/' && !host_programs_distrust(folder, workspace))
            STRING_LIST_ADD(&folders, folder);
    }
    return folders;
}

const char *host_programs_find(const char *name, const char *workspace)
{
    struct string_list folders = trusted_path(workspace);

    for (size_t i = 0; i < folders.count; i++) {
        const char *path = arena_format("%s/%s", folders.items[i], name);

        if (access(path, X_OK) == 0 && !host_programs_distrust(path, workspace))
            return path;
    }
    return NULL;
}

/* These would have the program load code or settings from wherever they point. */
static bool steers_a_program(const char *variable)
{
    static const char *const starts[] = {"PATH=",        "PYTHONPATH=",   "PYTHONHOME=", "PYTHONUSERBASE=",
                                         "VIRTUAL_ENV=", "NODE_OPTIONS=", "NODE_PATH="};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (slice_starts_with(slice_of(variable), starts[i]))
            return true;
    }
    return false;
}

struct child_result host_programs_run(struct string_list argv, const char *workspace)
{
    const int fds[] = {CHILD_NOTHING, CHILD_CAPTURED, CHILD_CAPTURED};
    struct string_list environment = {0};

    STRING_LIST_ADD(&environment, arena_format("PATH=%s", string_list_join(trusted_path(workspace), ":")));
    for (char **variable = environ; *variable; variable++) {
        if (!steers_a_program(*variable))
            STRING_LIST_ADD(&environment, *variable);
    }

    struct child child =
        child_start(&(struct child_plan){argv, environment.items, fds, COUNT_OF(fds), .folder = "/"});
    return child_finish(&child, TIMEOUT_MS);
}
