#include "sandbox/local/bubblewrap.h"

#include "system/file.h"
#include "system/path.h"

#include <string.h>

const char *bubblewrap_find(struct error *error)
{
    const char *path = path_find_program("bwrap");

    if (!path)
        error_add(error,
                  "bubblewrap is missing: install it (sudo apt-get install bubblewrap), or use Docker with "
                  "--image");
    return path;
}

struct string_list bubblewrap_command(const char *program)
{
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, program, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
                    "--unshare-cgroup-try", "--cap-drop", "ALL", "--new-session", "--as-pid-1");
    return argv;
}

static bool setting_is(const char *name, const char *value)
{
    return strcmp(file_read_text(arena_format("/proc/sys/%s", name)), value) == 0;
}

const char *bubblewrap_cure(const char *error)
{
    if (strstr(error, "Unknown option"))
        return "This bubblewrap lacks the security update of 2024 that added --bind-fd: update the package.";
    if (strstr(error, "Read-only file system"))
        return "A mount's target cannot be made inside a read-only folder: choose another, such as "
               "/mnt/NAME.";
    if (strstr(error, "mount proc"))
        return "A container hides parts of /proc, and so forbids a new one: use Docker with --image, or "
               "start this "
               "container with --security-opt systempaths=unconfined.";
    if (!strstr(error, "namespace") && !strstr(error, "uid map") && !strstr(error, "loopback"))
        return NULL;
    if (setting_is("user/max_user_namespaces", "0"))
        return "User namespaces are turned off: sudo sysctl user.max_user_namespaces=15000";
    if (setting_is("kernel/unprivileged_userns_clone", "0"))
        return "User namespaces are turned off: sudo sysctl kernel.unprivileged_userns_clone=1";
    if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1"))
        return "AppArmor keeps user namespaces from this program. Postern's package installs a profile with "
               "the rule \"userns,\": see \"Ubuntu 24.04\" in docs/install.md";
    return "This system refuses new namespaces, as containers often do: use Docker with --image.";
}
