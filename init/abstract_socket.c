#include "init/abstract_socket.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(const char *name, bool binds)
{
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "postern-%s", name);
    const struct sockaddr *raw = (const struct sockaddr *)&address;
    if ((binds ? bind(fd, raw, sizeof address) : connect(fd, raw, sizeof address)) == 0)
        return fd;
    close(fd);
    return -1;
}

int abstract_socket_bind(const char *name)
{
    return open_socket(name, true);
}

int abstract_socket_connect(const char *name)
{
    return open_socket(name, false);
}
