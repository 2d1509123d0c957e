#include "proxy/origin/interfaces.h"

#include "net/socket_address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <string.h>

/* What changed does not matter, nor whether messages were dropped (ENOBUFS): the list is read again whole. */
static void on_change(struct transport *transport)
{
    struct interfaces *interfaces = transport->owner;

    while (recv(endpoint_fd(transport), &(char){0}, 1, 0) >= 0 || errno == ENOBUFS)
        interfaces->is_stale = true;
}

static bool refresh(struct interfaces *interfaces)
{
    struct ifaddrs *all;
    size_t capacity = 1 + interfaces->hosts.count;

    if (getifaddrs(&all) != 0)
        return false;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        capacity++;

    struct address *addresses = reallocarray(interfaces->addresses, capacity, sizeof *addresses);
    if (addresses) {
        interfaces->addresses = addresses;
        interfaces->is_stale = false;
        for (interfaces->count = 0; interfaces->count < interfaces->hosts.count; interfaces->count++)
            addresses[interfaces->count] = interfaces->hosts.items[interfaces->count];
        for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
            if (one->ifa_addr && socket_address_ip(one->ifa_addr, &addresses[interfaces->count]))
                interfaces->count++;
        }
    }
    freeifaddrs(all);
    return addresses != NULL;
}

bool interfaces_start(struct interfaces *interfaces, struct poller *poller, struct address_list hosts,
                      struct error *error)
{
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

    *interfaces = (struct interfaces){.hosts = hosts};
    if (fd >= 0)
        interfaces->changes = endpoint_open(poller, fd, on_change, interfaces);
    interfaces->is_unwatched = bind(fd, (struct sockaddr *)&groups, sizeof groups) != 0;
    if (interfaces->changes && refresh(interfaces))
        return true;
    return error_add(error, "cannot list this machine's addresses over netlink: %s", strerror(errno));
}

bool interfaces_list(struct interfaces *interfaces, struct address_list *list)
{
    if ((interfaces->is_stale || interfaces->is_unwatched) && !refresh(interfaces))
        return false;
    *list = (struct address_list){interfaces->addresses, interfaces->count};
    return true;
}

void interfaces_stop(struct interfaces *interfaces)
{
    transport_close(interfaces->changes);
    free(interfaces->addresses);
}
