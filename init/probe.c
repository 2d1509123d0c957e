#include "init/probe.h"

#include "init/protocol.h"
#include "init/report.h"
#include "init/seal.h"
#include "system/inside_link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define TIMEOUT_MS 60000
#define RESOLVER_TIMEOUT_MS 10000 /* once the sidecar has answered */
#define KERNEL_TIMEOUT_MS 2000
#define DISCARD_PORT 9
#define DNS_PORT 53

/* The interfaces that are up, loopback aside. */
struct links {
    char name[IF_NAMESIZE];
    size_t count;
    bool has_ipv6;
};

static void judge(const char *check, bool holds, const char *if_so, const char *if_not)
{
    if (holds)
        report_ok(check, if_so);
    else
        report_failure(check, "%s", if_not);
}

static struct links read_links(void)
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

/* A socket whose connecting has begun. `error` gets the reason if it failed at once. */
static int start_connecting(int type, const char *device, struct in_addr host, uint16_t port, int *error)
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

static bool is_ready(int fd, short events, int timeout_ms)
{
    return poll(&(struct pollfd){fd, events}, 1, timeout_ms) != 0;
}

/* Why an attempt failed; 0 if it went out. An empty datagram asks nothing of whoever might get it. */
static int attempt(int type, const char *device, struct in_addr host, uint16_t port, int timeout_ms)
{
    int error;
    int fd = start_connecting(type, device, host, port, &error);

    if (!error && type == SOCK_DGRAM && send(fd, "", 0, 0) < 0)
        error = errno;
    if (!error && is_ready(fd, type == SOCK_DGRAM ? POLLIN : POLLOUT, timeout_ms))
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    close(fd);
    return error;
}

static bool sidecar_answers(const char *instance, struct in_addr sidecar)
{
    static const char question[] = "OPTIONS * HTTP/1.1\r\n\r\n";
    char answer[128] = "";
    int error;
    int fd = start_connecting(SOCK_STREAM, NULL, sidecar, SIDECAR_PORT, &error);
    bool answers = !error && is_ready(fd, POLLOUT, TIMEOUT_MS) &&
                   send(fd, question, sizeof question - 1, MSG_NOSIGNAL) > 0 &&
                   is_ready(fd, POLLIN, TIMEOUT_MS) && recv(fd, answer, sizeof answer - 1, 0) > 0 &&
                   strstr(answer, instance);

    close(fd);
    judge("sidecar", answers, "it answers", "it does not answer from inside the sandbox");
    return answers;
}

void probe_privileges(void)
{
    int vsock = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_capable = prctl(PR_CAPBSET_READ, CAP_NET_RAW) != 0 ||
                      prctl(PR_CAPBSET_READ, CAP_NET_ADMIN) != 0 ||
                      prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) != 0;

    judge("vsock", vsock < 0, "no such socket can be made", "a socket to the hypervisor can be made");
    judge("capabilities", !is_capable, "no raw packets, and no changes to the network",
          "the sandbox could get NET_RAW, NET_ADMIN or SYS_ADMIN");
}

void probe_loopback_only(const char *instance, uint16_t canary_port)
{
    struct in_addr loopback = {htonl(INADDR_LOOPBACK)};
    struct links links = read_links();
    bool has_resolver = access("/var/run/nscd/socket", F_OK) == 0 ||
                        access("/run/systemd/resolve/io.systemd.Resolve", F_OK) == 0;
    bool is_udp_stopped = attempt(SOCK_DGRAM, NULL, loopback, canary_port, KERNEL_TIMEOUT_MS) == ECONNREFUSED;

    sidecar_answers(instance, loopback);
    judge("tcp", attempt(SOCK_STREAM, NULL, loopback, canary_port, KERNEL_TIMEOUT_MS) == ECONNREFUSED,
          "the host's canary cannot be reached", "the host's canary was reached");
    judge("udp", is_udp_stopped, "the host's canary cannot be reached", "the host's canary was reached");
    judge("bound udp", links.count == 0, "there is no interface but loopback",
          "there is an interface to bind to");
    judge("dns", is_udp_stopped && !has_resolver, "no resolver of the host can be reached",
          "a resolver can be reached");
    judge("ipv6", !links.has_ipv6, "there is no address but loopback", "the sandbox has an IPv6 address");
    probe_privileges();
}

void probe_sealed(const char *instance, struct in_addr sidecar)
{
    struct in_addr resolver = {inet_addr(DOCKER_RESOLVER)};
    struct links links = read_links();
    int error;

    /* A dropped SYN gives no error. But had it left, its reset would be back before the sidecar's answer. */
    int stray = start_connecting(SOCK_STREAM, NULL, sidecar, DISCARD_PORT, &error);
    if (sidecar_answers(instance, sidecar))
        judge("tcp", !error && !is_ready(stray, POLLOUT, 0), "nothing leaves for another port",
              "a connection to another port left the sandbox");
    close(stray);

    judge("udp", attempt(SOCK_DGRAM, NULL, sidecar, DISCARD_PORT, 0) == EPERM, "the kernel refuses to send",
          "a datagram left the sandbox");
    judge("bound udp", links.count == 1 && attempt(SOCK_DGRAM, links.name, sidecar, DISCARD_PORT, 0) == EPERM,
          "the kernel refuses to send", "a datagram can leave from a socket that is bound to an interface");
    judge("dns", attempt(SOCK_DGRAM, NULL, resolver, DNS_PORT, 0) == EPERM,
          "the engine's resolver cannot be reached", "the engine's resolver can be reached");
    judge("ipv6", !links.has_ipv6, "there is no address but loopback", "the sandbox has an IPv6 address");
}

void probe_seal_from_gvisor(struct in_addr sidecar)
{
    judge("namespace", attempt(SOCK_DGRAM, NULL, sidecar, DISCARD_PORT, 0) == EPERM,
          "the workload's sockets are under the seal",
          "gVisor's own network stack goes around the seal. " INIT_GVISOR_CURE);
}

/* Only the sidecar's resolver knows no name, and yet answers this. */
static bool resolver_answers(int type, struct in_addr resolver)
{
    static const char query[] = "\0\x1b" /* TCP's length */ "id\1\0\0\1\0\0\0\0\0\0\x09localhost\0\0\1\0\1";
    size_t skipped = type == SOCK_DGRAM ? 2 : 0;
    char answer[128];
    int error;
    int fd = start_connecting(type, NULL, resolver, INSIDE_DNS_PORT, &error);
    bool is_asked = !error && is_ready(fd, POLLOUT, KERNEL_TIMEOUT_MS) &&
                    send(fd, query + skipped, sizeof query - 1 - skipped, MSG_NOSIGNAL) > 0;
    ssize_t size =
        is_asked && is_ready(fd, POLLIN, RESOLVER_TIMEOUT_MS) ? recv(fd, answer, sizeof answer, 0) : 0;

    close(fd);
    return size > 4 && memcmp(answer + size - 4, "\x7f\0\0\1", 4) == 0;
}

/* With a default route on loopback, a listener without an address of its own would get what no rule stops. */
static int listen_everywhere(uint16_t *port)
{
    struct sockaddr_in address = {AF_INET};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (listen(fd, 1) != 0 || getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        report_fatal("probe", "make a listener");
    *port = ntohs(address.sin_port);
    return fd;
}

/* The socket is bound to loopback, so that nothing can leave whatever the routes say. */
static int attempt_real_address(int type, uint16_t port)
{
    return attempt(type, "lo", (struct in_addr){inet_addr(INSIDE_PROBE_ADDRESS)}, port,
                   type == SOCK_DGRAM ? 0 : KERNEL_TIMEOUT_MS);
}

void probe_transparent(struct in_addr range)
{
    struct in_addr resolver = inside_address(range, INSIDE_RESOLVER_OFFSET);
    uint16_t port;
    int listener = listen_everywhere(&port);

    judge("lookups", resolver_answers(SOCK_DGRAM, resolver), "the sidecar answers them itself",
          "the sidecar's resolver does not answer");
    judge("transparent", resolver_answers(SOCK_STREAM, resolver),
          "a connection to a synthetic address reaches the sidecar",
          "a connection to a synthetic address does not reach the sidecar");
    judge("real addresses", attempt_real_address(SOCK_STREAM, port) == ECONNREFUSED,
          "a connection to one is refused at once", "a connection to one is not refused at once");
    judge("other udp",
          attempt_real_address(SOCK_DGRAM, port) == EPERM &&
              attempt(SOCK_DGRAM, NULL, resolver, port, 0) == EPERM,
          "the kernel refuses to send", "a datagram can be sent to a real or a synthetic address");
    judge("loopback",
          attempt(SOCK_STREAM, NULL, (struct in_addr){htonl(INADDR_LOOPBACK)}, port, KERNEL_TIMEOUT_MS) ==
                  0 &&
              is_ready(listener, POLLIN, KERNEL_TIMEOUT_MS),
          "the sandbox reaches its own servers", "the sandbox cannot reach its own servers");
    close(listener);
}
