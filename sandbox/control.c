#include "sandbox/control.h"

#include "net/unix_socket.h"
#include "system/packet.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_MS 10000

int control_listen(const char *path)
{
    return unix_socket_listen(path, SOCK_SEQPACKET);
}

int control_connect(const json_t *record)
{
    return unix_socket_connect(json_text(record, "control"), SOCK_SEQPACKET);
}

ssize_t control_await(int control, char *answer, size_t size)
{
    return poll(&(struct pollfd){control, POLLIN}, 1, TIMEOUT_MS) > 0 ? recv(control, answer, size, 0) : -1;
}

enum control_answer control_ask(const json_t *record, enum control_request request, int fd)
{
    int control = control_connect(record);
    char answer = CONTROL_NO_ANSWER;

    if (control < 0)
        return CONTROL_NO_ANSWER;
    if (packet_send(control, &(char){(char)request}, 1, &fd, fd >= 0))
        control_await(control, &answer, 1);
    close(control);
    return (enum control_answer)answer;
}

void control_tell(const json_t *record, enum control_request request)
{
    int control = unix_socket_connect(json_text(record, "control"), SOCK_SEQPACKET | SOCK_NONBLOCK);

    if (control < 0)
        return;
    packet_send(control, &(char){(char)request}, 1, NULL, 0);
    close(control);
}
