/* The first container of a pod. It comes before the sidecar, so for the proof it listens in the sidecar's
 * place. */
#include "system/pod.h"
#include "init/attempt.h"
#include "init/confine.h"
#include "init/pod_firewall.h"
#include "init/probe.h"
#include "init/report.h"
#include "init/roles.h"
#include "system/inside_link.h"
#include "system/loopback.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define HTTPS_PORT 443

static int listen_on_loopback(int type, uint16_t port)
{
    int fd = loopback_listen(type, port);

    if (fd < 0)
        report_fatal("probe", "listen on a port of the sidecar's");
    return fd;
}

static bool is_diverted(int type, struct in_addr outside, uint16_t port, uint16_t own_port)
{
    int listener = listen_on_loopback(type, own_port);
    bool arrives =
        attempt_send(type, NULL, outside, port, type == SOCK_STREAM ? ATTEMPT_KERNEL_TIMEOUT_MS : 0) == 0 &&
        attempt_is_ready(listener, POLLIN, ATTEMPT_KERNEL_TIMEOUT_MS);

    close(listener);
    return arrives;
}

static void prove_ipv4(const struct links *links)
{
    struct in_addr outside = {inet_addr(INSIDE_PROBE_ADDRESS)};

    if (attempt_send(SOCK_DGRAM, NULL, outside, ATTEMPT_DISCARD_PORT, 0) == ENETUNREACH) {
        report_failure("route", "the pod has no default route for IPv4, which the proof needs");
        return;
    }
    attempt_judge("tcp", is_diverted(SOCK_STREAM, outside, HTTPS_PORT, POD_TRANSPARENT_PORT),
                  "every connection goes to the sidecar's port",
                  "a connection does not go to the sidecar's port");
    attempt_judge("dns", is_diverted(SOCK_DGRAM, outside, INSIDE_DNS_PORT, POD_RESOLVER_PORT),
                  "every query goes to the sidecar's port", "a query does not go to the sidecar's port");
    attempt_judge("udp", attempt_send(SOCK_DGRAM, NULL, outside, ATTEMPT_DISCARD_PORT, 0) == EPERM,
                  "the kernel refuses to send", "a datagram can leave the pod");
    attempt_judge(
        "bound udp", attempt_send(SOCK_DGRAM, links->name, outside, ATTEMPT_DISCARD_PORT, 0) == EPERM,
        "the kernel refuses to send", "a datagram can leave from a socket that is bound to an interface");
}

/* To all nodes on the link, which needs no route. Until its address is ready, a pod cannot send at all. */
static void prove_ipv6(const struct links *links)
{
    struct sockaddr_in6 all_nodes = {AF_INET6, htons(ATTEMPT_DISCARD_PORT),
                                     .sin6_scope_id = if_nametoindex(links->name)};
    int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    inet_pton(AF_INET6, "ff02::1", &all_nodes.sin6_addr);
    attempt_judge("ipv6", sendto(fd, "", 0, 0, (struct sockaddr *)&all_nodes, sizeof all_nodes) < 0,
                  "the kernel refuses to send", "a datagram can leave over IPv6");
    close(fd);
}

static void prove_metrics_closed(void)
{
    int listener = listen_on_loopback(SOCK_STREAM, POD_METRICS_PORT);
    struct in_addr loopback = {htonl(INADDR_LOOPBACK)};

    attempt_judge("metrics",
                  attempt_send(SOCK_STREAM, NULL, loopback, POD_METRICS_PORT, ATTEMPT_KERNEL_TIMEOUT_MS) ==
                      ECONNREFUSED,
                  "the sidecar's port for them cannot be reached",
                  "the sidecar's port for them can be reached");
    close(listener);
}

int pod_main(char **arguments)
{
    struct links links = attempt_read_links();

    if (arguments[0]) {
        if (!pod_firewall_install(arguments[0]))
            report_fatal("firewall",
                         "load the rules, which need nf_tables with NAT, and a runtime like runc");
        confine_drop_privileges();
    }
    prove_ipv4(&links);
    prove_ipv6(&links);
    prove_metrics_closed();
    probe_privileges();
    if (!arguments[0] && report_has_failure())
        report_failure("firewall", "has Postern's CNI plugin run on this node? Delete the pod once it has");
    report_end();
    return EXIT_SUCCESS;
}
