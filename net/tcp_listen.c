#include "net/tcp_listen.h"

#include <errno.h>
#include <unistd.h>

bool tcp_listen_parse(const char *flag, const char *text, uint16_t default_port,
                      union socket_address *address, struct error *error)
{
    uint64_t port = default_port;

    if (!text || slice_to_number(slice_of(text), UINT16_MAX, &port))
        return socket_address_parse("127.0.0.1", (uint16_t)port, address);
    if (socket_address_parse(text, default_port, address))
        return true;
    unsigned example = default_port ? default_port : 9090;
    return error_add(error,
                     "%s cannot be \"%s\": write an IP address and a port, like 127.0.0.1:%u or [::1]:%u",
                     flag, text, example, example);
}

bool tcp_listen_parse_fixed(const char *flag, const char *text, union socket_address *address,
                            struct error *error)
{
    if (!tcp_listen_parse(flag, text, 0, address, error))
        return false;
    if ((address->ipv4.sin_port || slice_equals(slice_tail(slice_of(text), ':'), "0")) &&
        !socket_address_is_everywhere(address))
        return true;
    return error_add(error,
                     "%s cannot be \"%s\": give a port (0 for any), and one address that no sandbox reaches, "
                     "like 127.0.0.1:9090",
                     flag, text);
}

int tcp_listen_bind(const union socket_address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
                    bind(fd, &address->any, socket_address_size(address)) != 0)) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    return fd;
}
