#include "system/packet.h"

#include "base/macros.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(PACKET_FDS_MAX * sizeof(int))];
};

bool packet_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
    union rights rights = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){unconst(bytes), size}, .msg_iovlen = 1};

    INVARIANT(fd_count <= PACKET_FDS_MAX);
    if (fd_count > 0) {
        rights.header.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(rights.space + CMSG_LEN(0), fds, fd_count * sizeof *fds);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL) == (ssize_t)size;
}

const char *packet_explain(int cause)
{
    if (cause == EMFILE || cause == ETOOMANYREFS)
        return "there are too many open file descriptors: run fewer commands at once, or raise `ulimit -n`";
    return strerror(cause);
}

ssize_t packet_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count)
{
    union rights rights = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){bytes, size},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = sizeof rights};
    ssize_t count = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
    bool has_fds = count >= 0 && packet.msg_controllen > 0 && rights.header.cmsg_type == SCM_RIGHTS;
    size_t received = has_fds ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds : 0;

    for (size_t i = 0; i < received || i < fd_count; i++) {
        int fd = -1;
        if (i < received)
            memcpy(&fd, rights.space + CMSG_LEN(i * sizeof fd), sizeof fd);
        if (i < fd_count)
            fds[i] = fd;
        else
            close(fd);
    }
    return count;
}
