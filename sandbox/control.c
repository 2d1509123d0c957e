#include "sandbox/control.h"

#include "common/packet.h"
#include "common/unix_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE_MS 10000

int control_listen(const char *path)
{
    return unix_socket_listen(path, SOCK_SEQPACKET);
}

enum control_answer control_ask(const json_t *record, enum control_request request, int fd)
{
    int control = unix_socket_connect(json_text(record, "control"), SOCK_SEQPACKET);
    char answer = CONTROL_NO_ANSWER;

    if (control < 0)
        return CONTROL_NO_ANSWER;
    if (packet_send(control, &(char){(char)request}, 1, &fd, fd >= 0) &&
        poll(&(struct pollfd){control, POLLIN}, 1, PATIENCE_MS) > 0)
        recv(control, &answer, 1, 0);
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
