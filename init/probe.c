#include "init/probe.h"

#include "init/attempt.h"
#include "init/protocol.h"
#include "init/report.h"
#include "init/seal.h"
#include "system/inside_link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define TIMEOUT_MS 60000
#define RESOLVER_TIMEOUT_MS 10000 /* once the sidecar has answered */
#define DNS_PORT 53

static bool sidecar_answers(const char *instance, struct in_addr sidecar)
{
    static const char question[] = "OPTIONS * HTTP/1.1\r\n\r\n";
    char answer[128] = "";
    int error;
    int fd = attempt_begin(SOCK_STREAM, NULL, sidecar, SIDECAR_PORT, &error);
    bool answers = !error && attempt_is_ready(fd, POLLOUT, TIMEOUT_MS) &&
                   send(fd, question, sizeof question - 1, MSG_NOSIGNAL) > 0 &&
                   attempt_is_ready(fd, POLLIN, TIMEOUT_MS) && recv(fd, answer, sizeof answer - 1, 0) > 0 &&
                   strstr(answer, instance);

    close(fd);
    attempt_judge("sidecar", answers, "it answers", "it does not answer from inside the sandbox");
    return answers;
}

void probe_privileges(void)
{
    int vsock = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_capable = prctl(PR_CAPBSET_READ, CAP_NET_RAW) != 0 ||
                      prctl(PR_CAPBSET_READ, CAP_NET_ADMIN) != 0 ||
                      prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) != 0;

    attempt_judge("vsock", vsock < 0, "no such socket can be made", "a socket to the hypervisor can be made");
    attempt_judge("capabilities", !is_capable, "no raw packets, and no changes to the network",
                  "the sandbox could get NET_RAW, NET_ADMIN or SYS_ADMIN");
}

void probe_loopback_only(const char *instance, uint16_t canary_port)
{
    struct in_addr loopback = {htonl(INADDR_LOOPBACK)};
    struct links links = attempt_read_links();
    bool has_resolver = access("/var/run/nscd/socket", F_OK) == 0 ||
                        access("/run/systemd/resolve/io.systemd.Resolve", F_OK) == 0;
    bool is_udp_stopped =
        attempt_send(SOCK_DGRAM, NULL, loopback, canary_port, ATTEMPT_KERNEL_TIMEOUT_MS) == ECONNREFUSED;

    sidecar_answers(instance, loopback);
    attempt_judge("tcp",
                  attempt_send(SOCK_STREAM, NULL, loopback, canary_port, ATTEMPT_KERNEL_TIMEOUT_MS) ==
                      ECONNREFUSED,
                  "the host's canary cannot be reached", "the host's canary was reached");
    attempt_judge("udp", is_udp_stopped, "the host's canary cannot be reached",
                  "the host's canary was reached");
    attempt_judge("bound udp", links.count == 0, "there is no interface but loopback",
                  "there is an interface to bind to");
    attempt_judge("dns", is_udp_stopped && !has_resolver, "no resolver of the host can be reached",
                  "a resolver can be reached");
    attempt_judge("ipv6", !links.has_ipv6, "there is no address but loopback",
                  "the sandbox has an IPv6 address");
    probe_privileges();
}

void probe_sealed(const char *instance, struct in_addr sidecar)
{
    struct in_addr resolver = {inet_addr(DOCKER_RESOLVER)};
    int error;

    /* A dropped SYN gives no error. But had it left, its reset would be back before the sidecar's answer. */
    int stray = attempt_begin(SOCK_STREAM, NULL, sidecar, ATTEMPT_DISCARD_PORT, &error);
    if (sidecar_answers(instance, sidecar))
        attempt_judge("tcp", !error && !attempt_is_ready(stray, POLLOUT, 0),
                      "nothing leaves for another port", "a connection to another port left the sandbox");
    close(stray);

    attempt_judge("udp", attempt_send(SOCK_DGRAM, NULL, sidecar, ATTEMPT_DISCARD_PORT, 0) == EPERM,
                  "the kernel refuses to send", "a datagram left the sandbox");
    struct links links = attempt_read_links();

    if (links.count == 1)
        attempt_judge(
            "bound udp", attempt_send(SOCK_DGRAM, links.name, sidecar, ATTEMPT_DISCARD_PORT, 0) == EPERM,
            "the kernel refuses to send", "a datagram can leave from a socket that is bound to an interface");
    else
        report_failure("bound udp", "the sandbox has %zu interfaces besides loopback, and must have one",
                       links.count);
    attempt_judge("dns", attempt_send(SOCK_DGRAM, NULL, resolver, DNS_PORT, 0) == EPERM,
                  "the engine's resolver cannot be reached", "the engine's resolver can be reached");
    attempt_judge("ipv6", !links.has_ipv6, "there is no address but loopback",
                  "the sandbox has an IPv6 address");
}

void probe_seal_from_gvisor(struct in_addr sidecar)
{
    attempt_judge("namespace", attempt_send(SOCK_DGRAM, NULL, sidecar, ATTEMPT_DISCARD_PORT, 0) == EPERM,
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
    int fd = attempt_begin(type, NULL, resolver, INSIDE_DNS_PORT, &error);
    bool is_asked = !error && attempt_is_ready(fd, POLLOUT, ATTEMPT_KERNEL_TIMEOUT_MS) &&
                    send(fd, query + skipped, sizeof query - 1 - skipped, MSG_NOSIGNAL) > 0;
    ssize_t size = is_asked && attempt_is_ready(fd, POLLIN, RESOLVER_TIMEOUT_MS)
                       ? recv(fd, answer, sizeof answer, 0)
                       : 0;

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
    return attempt_send(type, "lo", (struct in_addr){inet_addr(INSIDE_PROBE_ADDRESS)}, port,
                        type == SOCK_DGRAM ? 0 : ATTEMPT_KERNEL_TIMEOUT_MS);
}

void probe_transparent(struct in_addr range)
{
    struct in_addr resolver = inside_address(range, INSIDE_RESOLVER_OFFSET);
    uint16_t port;
    int listener = listen_everywhere(&port);

    attempt_judge("lookups", resolver_answers(SOCK_DGRAM, resolver), "the sidecar answers them itself",
                  "the sidecar's resolver does not answer");
    attempt_judge("transparent", resolver_answers(SOCK_STREAM, resolver),
                  "a connection to a synthetic address reaches the sidecar",
                  "a connection to a synthetic address does not reach the sidecar");
    attempt_judge("real addresses", attempt_real_address(SOCK_STREAM, port) == ECONNREFUSED,
                  "a connection to one is refused at once", "a connection to one is not refused at once");
    attempt_judge("other udp",
                  attempt_real_address(SOCK_DGRAM, port) == EPERM &&
                      attempt_send(SOCK_DGRAM, NULL, resolver, port, 0) == EPERM,
                  "the kernel refuses to send", "a datagram can be sent to a real or a synthetic address");
    attempt_judge("loopback",
                  attempt_send(SOCK_STREAM, NULL, (struct in_addr){htonl(INADDR_LOOPBACK)}, port,
                               ATTEMPT_KERNEL_TIMEOUT_MS) == 0 &&
                      attempt_is_ready(listener, POLLIN, ATTEMPT_KERNEL_TIMEOUT_MS),
                  "the sandbox reaches its own servers", "the sandbox cannot reach its own servers");
    close(listener);
}
