#include "system/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_linkless(int folder, const char *path, int flags, unsigned resolve)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve | RESOLVE_NO_SYMLINKS};

    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int beneath_open(const char *folder, const char *path, int flags)
{
    path += strspn(path, "/");
    if (!path[0])
        return open_linkless(AT_FDCWD, folder, flags, 0);
    int root = open_linkless(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
    if (root < 0)
        return -1;
    int fd = open_linkless(root, path, flags, RESOLVE_BENEATH);
    int error = errno;

    close(root);
    errno = error;
    return fd;
}

struct beneath_alias beneath_alias(int fd)
{
    struct beneath_alias alias;

    snprintf(alias.text, sizeof alias.text, "/proc/self/fd/%d", fd);
    return alias;
}
