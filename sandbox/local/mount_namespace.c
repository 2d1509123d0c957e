#include "sandbox/local/mount_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The user who made a user namespace has every capability in it. The child stays out of the sandbox's sight.
 */
static pid_t fork_into(int mounts)
{
    pid_t pid = fork();

    if (pid == 0 &&
        (setns(ioctl(mounts, NS_GET_USERNS), CLONE_NEWUSER) != 0 || setns(mounts, CLONE_NEWNS) != 0))
        _exit(errno);
    return pid;
}

/* The child's status is an errno. */
static bool has_succeeded(pid_t pid)
{
    int status;

    if (pid < 0 || waitpid(pid, &status, 0) != pid)
        return false;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return status == 0;
}

bool mount_namespace_cover(int mounts, const char *stand_in, const char *target)
{
    pid_t pid = fork_into(mounts);

    if (pid == 0) {
        long copy = syscall(SYS_open_tree, AT_FDCWD, stand_in, OPEN_TREE_CLONE);

        _exit(syscall(SYS_move_mount, copy, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) == 0 ? 0 : errno);
    }
    return has_succeeded(pid);
}

static bool resize(struct scratch_folder folder)
{
    long settings = syscall(SYS_fspick, AT_FDCWD, folder.path, FSPICK_CLOEXEC);

    return settings >= 0 &&
           syscall(SYS_fsconfig, settings, FSCONFIG_SET_STRING, "size", arena_format("%" PRIu64, folder.size),
                   0) == 0 &&
           syscall(SYS_fsconfig, settings, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) == 0 &&
           close((int)settings) == 0;
}

bool mount_namespace_resize(int mounts, const struct scratch_folder *folders, size_t count,
                            struct error *error)
{
    if (count == 0)
        return true;
    pid_t pid = fork_into(mounts);

    if (pid == 0) {
        for (size_t i = 0; i < count; i++) {
            if (!resize(folders[i]))
                _exit(errno);
        }
        _exit(0);
    }
    return has_succeeded(pid) ||
           error_add(error, "cannot limit the size of the sandbox's folders in memory: %s", strerror(errno));
}
