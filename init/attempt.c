#include "init/attempt.h"

#include "init/report.h"

#include <errno.h>
#include <ifaddrs.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void attempt_judge(const char *check, bool holds, const char *if_so, const char *if_not)
{
    if (holds)
        report_ok(check, if_so);
    else
        report_failure(check, "%s", if_not);
}

struct links attempt_read_links(void)
{
    struct links links = {0};
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        report_fatal("interfaces", "list them");
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        int family = one->ifa_addr ? one->ifa_addr->sa_family : AF_PACKET;
        if (!(one->ifa_flags & IFF_UP) || (one->ifa_flags & IFF_LOOPBACK))
            continue;
        snprintf(links.name, sizeof links.name, "%s", one->ifa_name);
        if (family == AF_PACKET)
            links.count++;
        links.has_ipv6 |= family == AF_INET6;
    }
    freeifaddrs(all);
    return links;
}

int attempt_begin(int type, const char *device, struct in_addr host, uint16_t port, int *error)
{
    struct sockaddr_in address = {AF_INET, htons(port), host};
    int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        report_fatal("probe", "make a socket");
    /* Before Linux 5.7 this takes CAP_NET_RAW, which the workload lacks too. */
    if (device && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, (socklen_t)strlen(device)) != 0 &&
        errno != EPERM)
        report_fatal("probe", "bind a socket to the interface");
    *error =
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EINPROGRESS ? 0 : errno;
    return fd;
}

bool attempt_is_ready(int fd, short events, int timeout_ms)
{
    return poll(&(struct pollfd){fd, events}, 1, timeout_ms) != 0;
}

int attempt_send(int type, const char *device, struct in_addr host, uint16_t port, int timeout_ms)
{
    int error;
    int fd = attempt_begin(type, device, host, port, &error);

    if (!error && type == SOCK_DGRAM && send(fd, "", 0, 0) < 0)
        error = errno;
    if (!error && attempt_is_ready(fd, type == SOCK_DGRAM ? POLLIN : POLLOUT, timeout_ms))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    close(fd);
    return error;
}
