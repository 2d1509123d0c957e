/* The least that a relay can cost: epoll and splice, with no request, policy or log. */
#include "tests/bench/wire.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define DESCRIPTORS_MAX 65536
#define PIPE_SIZE (512 * 1024)

/* By descriptor. A pipe is taken only while bytes are on their way. */
static struct side {
    int peer; /* 0 once it is closed */
    int pipe[2];
    size_t piped;
    uint16_t origin_port; /* of a listener */
} sides[DESCRIPTORS_MAX];

static int spare[2];
static int poller;

static void watch(int fd, int peer)
{
    struct epoll_event interest = {EPOLLIN | EPOLLOUT | EPOLLET, {.fd = fd}};

    if (fd < 0 || fd >= DESCRIPTORS_MAX || epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest) != 0)
        err(1, "watch");
    sides[fd] = (struct side){peer};
}

static void accept_all(int listener)
{
    struct sockaddr_in origin = {AF_INET, htons(sides[listener].origin_port), {inet_addr(ORIGIN_ADDRESS)}};

    for (int client; (client = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (connect(server, (struct sockaddr *)&origin, sizeof origin) != 0 && errno != EINPROGRESS)
            err(1, "connect");
        watch(client, server);
        watch(server, client);
    }
}

static void drop_pipe(struct side *side)
{
    if (side->piped > 0) {
        close(side->pipe[0]);
        close(side->pipe[1]);
    }
}

/* Returns whether the pair goes on. */
static bool pump(int fd)
{
    struct side *side = &sides[fd];

    for (;;) {
        if (side->piped == 0) {
            if (!spare[0] && (pipe2(spare, O_NONBLOCK) != 0 || fcntl(spare[0], F_SETPIPE_SZ, PIPE_SIZE) < 0))
                err(1, "pipe");
            ssize_t count = splice(fd, NULL, spare[1], NULL, (size_t)PIPE_SIZE, SPLICE_F_NONBLOCK);
            if (count <= 0)
                return count < 0 && errno == EAGAIN;
            *side = (struct side){side->peer, {spare[0], spare[1]}, (size_t)count};
            spare[0] = 0;
        }
        ssize_t count = splice(side->pipe[0], NULL, side->peer, NULL, side->piped, SPLICE_F_NONBLOCK);
        if (count < 0)
            return errno == EAGAIN;
        if ((size_t)count == side->piped && spare[0]) {
            drop_pipe(side);
        } else if ((size_t)count == side->piped) {
            spare[0] = side->pipe[0];
            spare[1] = side->pipe[1];
        }
        side->piped -= (size_t)count;
    }
}

static void on_event(int fd, uint32_t events)
{
    int pair[] = {fd, sides[fd].peer};

    if (!pair[1] ||
        ((!(events & ~(uint32_t)EPOLLOUT) || pump(fd)) && (sides[pair[1]].piped == 0 || pump(pair[1]))))
        return;
    for (size_t i = 0; i < 2; i++) {
        drop_pipe(&sides[pair[i]]);
        sides[pair[i]] = (struct side){0};
        close(pair[i]);
    }
}

static void listen_on(unsigned long port, uint16_t origin_port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1); /* as the sidecar has it */
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8192) != 0)
        err(1, "listen");
    watch(listener, 0);
    sides[listener].origin_port = origin_port;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-floor PORT");
    signal(SIGPIPE, SIG_IGN);
    poller = epoll_create1(0);
    listen_on(strtoul(argv[1], NULL, 10) + RELAY_PLAIN_OFFSET, 80);
    listen_on(strtoul(argv[1], NULL, 10), 443);
    for (;;) {
        struct epoll_event events[256];
        int count = epoll_wait(poller, events, 256, -1);
        for (int i = 0; i < count; i++) {
            if (sides[events[i].data.fd].origin_port)
                accept_all(events[i].data.fd);
            else
                on_event(events[i].data.fd, events[i].events);
        }
    }
}
