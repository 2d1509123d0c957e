#include "init/abstract_socket.h"
#include "init/command.h"
#include "init/confine.h"
#include "init/handover.h"
#include "init/init_config.h"
#include "init/probe.h"
#include "init/report.h"
#include "init/roles.h"
#include "init/seal.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define PLAN_TIMEOUT_SECONDS 5

static struct handover handover;

static int listen_for_sidecar(void)
{
    struct sockaddr_un address = {AF_UNIX, INSIDE_LINK_PATH};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    unlink(INSIDE_LINK_PATH);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || chmod(INSIDE_LINK_PATH, 0666) != 0 ||
        listen(fd, 1) != 0)
        report_fatal("sidecar", "listen for it at " INSIDE_LINK_PATH);
    return fd;
}

/* -1 for another user than the sidecar's. The workload sees the socket too. */
static int accept_sidecar(int listener)
{
    int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = {0};

    getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PLAN_TIMEOUT_SECONDS},
               sizeof(struct timeval));
    if (peer.uid == CONTAINER_USER)
        return link;
    close(link);
    return -1;
}

/* False once `ending` is readable. */
static bool await_client(int listener, int ending)
{
    struct pollfd sources[] = {{listener, POLLIN}, {ending, POLLIN}};

    poll(sources, COUNT_OF(sources), -1);
    return !sources[1].revents;
}

/* The engine gives the same file to every container in this network namespace. */
static void name_resolver(void)
{
    int fd = open("/etc/resolv.conf", O_WRONLY | O_TRUNC | O_CLOEXEC);

    if (dprintf(fd, "nameserver %s\n",
                inet_ntoa(inside_address(handover.plan.range, INSIDE_RESOLVER_OFFSET))) < 0)
        report_fatal("transparent", "write /etc/resolv.conf");
    close(fd);
}

/* Returns the link. */
static int serve_first_sidecar(int listener, int ending)
{
    int link = -1;

    while (link < 0) {
        if (!await_client(listener, ending))
            exit(EXIT_POSTERN_FAILED);
        link = accept_sidecar(listener);
    }
    handover_serve(link, NULL, &handover);
    if (handover.is_transparent)
        name_resolver();
    return link;
}

static void prove(const char *instance, struct in_addr sidecar)
{
    confine_drop_privileges();
    confine_self();
    probe_sealed(instance, sidecar);
    if (handover.is_transparent)
        probe_transparent(handover.plan.range);
    report_end();
}

/* Standard input ends when the supervisor does, however it does. */
static void stock_sockets_until_the_end(int signals, int link)
{
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {signals, POLLIN}, {link, POLLOUT}};

    handover_limit_stock(link);
    do {
        poll(sources, COUNT_OF(sources), -1);
        if (sources[1].revents)
            command_reap(signals);
        if (sources[2].revents && !handover_stock_socket(link))
            sources[2].fd = -1;
    } while (!sources[0].revents);
}

/* With no sidecar, its listeners must be gone, so that clients fail at once. */
static int hand_over_for_good(int listener)
{
    int link = serve_first_sidecar(listener, STDIN_FILENO);

    unlink(INSIDE_LINK_PATH);
    close(listener);
    for (size_t i = 0; i < handover.count; i++)
        close(handover.fds[i]);
    return link;
}

/* The file is in this sandbox's own volume. */
static void prepare_init_for_workload(void)
{
    if (init_config.must_be_readable && chmod(INIT_PATH, 0555) != 0)
        report_fatal("runtime", "make postern-init readable");
}

int holder_hold(char **arguments)
{
    struct in_addr sidecar = {inet_addr(arguments[1])};
    bool has_link = arguments[2] && strcmp(arguments[2], INIT_LINK_ARGUMENT) == 0;
    char **ports = arguments + 2 + has_link;
    uint16_t published[64];
    size_t count = 0;
    int link = -1;

    for (; ports[count] && count < COUNT_OF(published); count++)
        published[count] = (uint16_t)strtoul(ports[count], NULL, 10);
    prepare_init_for_workload();
    seal_namespace(sidecar, published, count);
    if (abstract_socket_bind(arguments[0]) < 0)
        report_fatal("namespace", "mark it");
    if (has_link) {
        int listener = listen_for_sidecar();

        report_pause();
        link = hand_over_for_good(listener);
    }
    report_pause();
    prove(arguments[0], sidecar);
    stock_sockets_until_the_end(command_catch_signals(), link);
    return EXIT_SUCCESS;
}

int holder_lend(char **arguments)
{
    (void)arguments;
    prepare_init_for_workload();
    confine_self();
    report_pause();
    return EXIT_SUCCESS;
}

/* The rules cannot change any more, so a sidecar with another range gets nothing. */
static void serve_restarted_sidecar(int listener)
{
    static struct inside_plan plan;
    int link = accept_sidecar(listener);

    if (handover_read_plan(link, &plan) && plan.range.s_addr == handover.plan.range.s_addr &&
        plan.range_bits == handover.plan.range_bits)
        handover_send(link, &handover);
    close(link);
}

/* Nobody tells it the sidecar's instance, so any answer will do. The mark comes only after the proof. */
int holder_seal(char **arguments)
{
    struct in_addr sidecar;
    int signals = command_catch_signals();
    int listener = -1;

    if (!inet_aton(arguments[0], &sidecar) ||
        (arguments[1] && strcmp(arguments[1], INIT_LINK_ARGUMENT) != 0)) {
        report_failure("seal", "give the sidecar's IPv4 address, and perhaps " INIT_LINK_ARGUMENT);
        return EXIT_POSTERN_FAILED;
    }
    seal_namespace(sidecar, NULL, 0);
    if (arguments[1]) {
        listener = listen_for_sidecar();
        close(serve_first_sidecar(listener, signals));
    }
    prove("HTTP/1.1 ", sidecar);
    if (abstract_socket_bind(SEALED_MARK) < 0)
        report_fatal("namespace", "mark it");
    while (await_client(listener, signals)) /* until the signal that stops the container */
        serve_restarted_sidecar(listener);
    return EXIT_SUCCESS;
}
