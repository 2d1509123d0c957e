#include "init/handover.h"

#include "init/diversion.h"
#include "init/report.h"
#include "system/packet.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool handover_read_plan(int link, struct inside_plan *plan)
{
    return recv(link, plan, sizeof *plan, MSG_TRUNC) == sizeof *plan &&
           plan->version == INSIDE_LINK_VERSION && plan->range_bits < 32 &&
           plan->host_port_count <= INSIDE_HOST_PORTS_MAX && plan->service_count <= INSIDE_SERVICES_MAX;
}

static void add(struct handover *handover, enum inside_kind kind, uint16_t port, int fd)
{
    if (fd < 0)
        return;
    handover->items[handover->count] = (struct inside_item){(uint16_t)kind, port};
    handover->fds[handover->count++] = fd;
}

static int listen_at(const void *address, socklen_t size)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return fd >= 0 && bind(fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0 ? fd : -1;
}

/* A sandbox need not have IPv6. */
static void open_host_port(struct handover *handover, uint16_t port)
{
    struct sockaddr_in ipv4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = listen_at(&ipv4, sizeof ipv4);

    if (fd < 0)
        report_fatal("host ports", "listen on the sandbox's loopback");
    add(handover, INSIDE_HOST_PORT, port, fd);
    add(handover, INSIDE_HOST_PORT, port, listen_at(&ipv6, sizeof ipv6));
}

static void make_transparent(struct handover *handover, const char *obstacle)
{
    struct diversion diversion = {-1, -1, -1};
    const char *step = obstacle ? obstacle : diversion_set_up(&handover->plan, &diversion);

    if (step) {
        report_note("transparent", "only clients that use the proxy will work: cannot %s: %s", step,
                    strerror(errno));
        return;
    }
    handover->is_transparent = true;
    add(handover, INSIDE_TRANSPARENT, 0, diversion.listener);
    add(handover, INSIDE_RESOLVER, 0, diversion.resolver);
    add(handover, INSIDE_ATTEMPTS, 0, diversion.attempts);
}

bool handover_send(int link, const struct handover *handover)
{
    for (size_t i = 0; i < handover->count; i++) {
        if (!packet_send(link, &handover->items[i], sizeof handover->items[i], &handover->fds[i], 1))
            return false;
    }
    return packet_send(link, &(struct inside_item){INSIDE_DONE}, sizeof(struct inside_item), NULL, 0);
}

void handover_serve(int link, const char *obstacle, struct handover *handover)
{
    int cause = errno;

    errno = EPROTO;
    if (!handover_read_plan(link, &handover->plan))
        report_fatal("sidecar", "read its plan");
    errno = cause;
    if (handover->plan.range_bits > 0)
        make_transparent(handover, obstacle);
    errno = cause;
    if (obstacle && handover->plan.host_port_count > 0)
        report_fatal("host ports", obstacle);
    for (size_t i = 0; i < handover->plan.host_port_count; i++)
        open_host_port(handover, handover->plan.host_ports[i]);
    if (!handover_send(link, handover))
        report_fatal("sidecar", "give it the sandbox's sockets");
}

void handover_limit_stock(int link)
{
    setsockopt(link, SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
}

/* One of IPv6 can reach both loopback addresses. */
bool handover_stock_socket(int link)
{
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_sent = packet_send(link, "s", 1, &fd, 1);

    close(fd);
    return is_sent;
}
