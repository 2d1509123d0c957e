#include "net/unix_socket.h"

#include "base/slice.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A socket's path may have 107 bytes, and a folder's may be longer. Such a folder goes by its descriptor. */
static int open_socket(const char *path, int type, bool listens)
{
    struct slice name = slice_tail(slice_of(path), '/');
    struct sockaddr_un address = {AF_UNIX};
    const struct sockaddr *raw = (struct sockaddr *)&address;
    char parent[PATH_MAX];

    snprintf(parent, sizeof parent, "%.*s.", (int)(name.data - path), path);
    int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    if (listens ||
        (size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= sizeof address.sun_path)
        snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder, name.data);

    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    bool is_open = fd >= 0 && (listens ? bind(fd, raw, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                                       : connect(fd, raw, sizeof address) == 0);
    int error = errno;
    close(folder);
    if (!is_open)
        close(fd);
    errno = error;
    return is_open ? fd : -1;
}

int unix_socket_listen(const char *path, int type)
{
    return open_socket(path, type, true);
}

int unix_socket_connect(const char *path, int type)
{
    return open_socket(path, type, false);
}
