#include "system/loopback.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

int loopback_listen(int type, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

    /* For datagrams it would let another socket share the port. */
    if (fd >= 0 && type == SOCK_STREAM)
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
                    (type == SOCK_STREAM && listen(fd, SOMAXCONN) != 0))) {
        int error = errno;

        close(fd);
        errno = error;
        return -1;
    }
    return fd;
}
