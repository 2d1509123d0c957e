#include "sandbox/local/hiding.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The user who made a user namespace has every capability in it. This process stays out of the sandbox's
 * sight. */
static bool enter_and_cover(int mounts, const char *stand_in, const char *target)
{
    if (setns(ioctl(mounts, NS_GET_USERNS), CLONE_NEWUSER) != 0 || setns(mounts, CLONE_NEWNS) != 0)
        return false;

    long copy = syscall(SYS_open_tree, AT_FDCWD, stand_in, OPEN_TREE_CLONE);
    return syscall(SYS_move_mount, copy, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool hiding_cover(int mounts, const char *stand_in, const char *target)
{
    pid_t pid = fork();
    int status;

    if (pid == 0)
        _exit(enter_and_cover(mounts, stand_in, target) ? 0 : 1);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}
