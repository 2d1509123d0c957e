/*
 * The least that a proxy can cost: epoll and splice, with no parsing, policy, DNS or log. One byte of a
 * request picks a canned answer, and the first end of a stream closes both sockets.
 */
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
    enum {
        CLOSED,
        AWAITS_REQUEST,
        CONNECTING,
        RELAYING
    } state;
    int peer;
    int pipe[2];
    size_t piped;
    size_t request_size; /* of a plain request, while the origin connects */
    char request[256];
} sides[DESCRIPTORS_MAX];

static int spare[2];
static int poller;

static void watch(int fd)
{
    struct epoll_event interest = {EPOLLIN | EPOLLOUT | EPOLLET, {.fd = fd}};

    if (fd < 0 || fd >= DESCRIPTORS_MAX || epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest) != 0)
        err(1, "watch");
}

static void accept_all(int listener)
{
    for (int client; (client = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        watch(client);
        sides[client].state = AWAITS_REQUEST;
    }
}

/* Returns whether the client stays. */
static bool take_request(int client)
{
    static const char refusal[] = "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n";
    struct side *side = &sides[client];
    ssize_t size = recv(client, side->request, sizeof side->request, 0);
    bool is_plain = side->request[0] == 'G';

    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    if (!is_plain && side->request[sizeof "CONNECT"] != ORIGIN_NAME[0]) {
        send(client, refusal, sizeof refusal - 1, 0);
        return false;
    }
    struct sockaddr_in origin = {AF_INET, htons(is_plain ? 80 : 443), {inet_addr(ORIGIN_ADDRESS)}};
    int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(server, (struct sockaddr *)&origin, sizeof origin) != 0 && errno != EINPROGRESS)
        err(1, "connect");
    watch(server);
    side->state = RELAYING;
    side->peer = server;
    side->request_size = is_plain ? (size_t)size : 0;
    sides[server].state = CONNECTING;
    sides[server].peer = client;
    return true;
}

static void on_connected(int server)
{
    static const char established[] = "HTTP/1.1 200 OK\r\n\r\n";
    const struct side *client = &sides[sides[server].peer];

    sides[server].state = RELAYING;
    if (client->request_size)
        send(server, client->request, client->request_size, 0);
    else
        send(sides[server].peer, established, sizeof established - 1, 0);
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
            side->pipe[0] = spare[0];
            side->pipe[1] = spare[1];
            side->piped = (size_t)count;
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

static void close_side(int fd)
{
    drop_pipe(&sides[fd]);
    sides[fd].state = CLOSED;
    sides[fd].piped = 0;
    close(fd);
}

static void on_event(int fd, uint32_t events)
{
    bool is_readable = events & ~(uint32_t)EPOLLOUT;
    int peer = sides[fd].peer;

    if (sides[fd].state == AWAITS_REQUEST) {
        if (is_readable && !take_request(fd))
            close_side(fd);
    } else if (sides[fd].state == CONNECTING) {
        on_connected(fd);
    } else if (sides[fd].state == RELAYING &&
               ((is_readable && !pump(fd)) || (sides[peer].piped > 0 && !pump(peer)))) {
        close_side(fd);
        close_side(peer);
    }
}

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1); /* as the sidecar has it */
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8192) != 0)
        err(1, "listen");
    watch(listener);
    return listener;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-floor PORT");
    signal(SIGPIPE, SIG_IGN);
    poller = epoll_create1(0);
    int listener = listen_on((uint16_t)strtoul(argv[1], NULL, 10));

    for (;;) {
        struct epoll_event events[256];
        int count = epoll_wait(poller, events, 256, -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == listener)
                accept_all(listener);
            else
                on_event(events[i].data.fd, events[i].events);
        }
    }
}
