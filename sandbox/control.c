#include "sandbox/control.h"

#include "common/packet.h"
#include "sandbox/path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_MS 10000

/* A socket's path may have 107 bytes, and a folder's may be longer. So the folder goes by its descriptor. */
static int open_socket(const char *path, bool listens)
{
    int folder = open(path_parent(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {AF_UNIX};
    const struct sockaddr *raw = (struct sockaddr *)&address;

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", folder,
             slice_tail(slice_of(path), '/').data);
    bool is_open = listens ? bind(fd, raw, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                           : connect(fd, raw, sizeof address) == 0;
    int error = errno;
    close(folder);
    if (!is_open)
        close(fd);
    errno = error;
    return is_open ? fd : -1;
}

int control_listen(const char *path)
{
    return open_socket(path, true);
}

enum control_answer control_ask(const json_t *record, enum control_request request, int fd)
{
    int control = open_socket(json_text(record, "control"), false);
    char answer = CONTROL_NO_ANSWER;

    if (control < 0)
        return CONTROL_NO_ANSWER;
    if (packet_send(control, &(char){(char)request}, 1, &fd, fd >= 0) &&
        poll(&(struct pollfd){control, POLLIN}, 1, PATIENCE_MS) > 0)
        recv(control, &answer, 1, 0);
    close(control);
    return (enum control_answer)answer;
}
