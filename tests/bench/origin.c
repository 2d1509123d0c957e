/* The benchmark's origin: it answers a hello on port 443, or a request on port 80, with zeros. */
#include "tests/bench/wire.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

struct visitor {
    int fd;
    bool is_listener;
    bool is_plain;
    bool was_answered;
    struct order left;
    size_t received;
    char request[1024]; /* ends with a zero */
};

static int poller;
static char zeros[256 * 1024];

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the epoll set keeps the pointer */
static void watch(int fd, bool is_listener, bool is_plain)
{
    struct visitor *visitor = malloc(sizeof *visitor);
    struct epoll_event interest = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.ptr = visitor};

    if (!visitor || epoll_ctl(poller, EPOLL_CTL_ADD, fd, &interest) != 0)
        err(1, "watch");
    *visitor = (struct visitor){.fd = fd, .is_listener = is_listener, .is_plain = is_plain};
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void listen_on(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {inet_addr(ORIGIN_ADDRESS)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int on = 1;

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 8192) != 0)
        err(1, "port %u", port);
    watch(fd, true, port == 80);
}

static void take_order_if_whole(struct visitor *visitor)
{
    if (!visitor->is_plain && visitor->received == HELLO_SIZE) {
        memcpy(&visitor->left, visitor->request + HELLO_RANDOM_OFFSET, sizeof visitor->left);
    } else if (visitor->is_plain && strstr(visitor->request, "\r\n\r\n")) {
        char head[128];
        unsigned long long length =
            strtoull(visitor->request + strcspn(visitor->request, "0123456789"), NULL, 10);
        int size = snprintf(head, sizeof head,
                            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %llu\r\n\r\n", length);
        send(visitor->fd, head, (size_t)size, MSG_NOSIGNAL | (length ? MSG_MORE : 0));
        visitor->left.down = length;
        visitor->was_answered = true;
    }
}

static ssize_t receive(struct visitor *visitor)
{
    if (!visitor->is_plain && visitor->received == HELLO_SIZE) {
        ssize_t count = recv(visitor->fd, NULL, 1 << 20, MSG_TRUNC);
        visitor->left.up -= count > 0 ? (size_t)count : 0;
        return count;
    }
    size_t wanted = visitor->is_plain ? sizeof visitor->request - 1 : HELLO_SIZE;
    ssize_t count = recv(visitor->fd, visitor->request + visitor->received, wanted - visitor->received, 0);

    if (count > 0) {
        visitor->received += (size_t)count;
        take_order_if_whole(visitor);
    }
    return count;
}

/* Returns whether the exchange goes on. */
static bool serve(struct visitor *visitor)
{
    ssize_t count;

    while ((count = receive(visitor)) > 0)
        continue;
    if (count == 0 || errno != EAGAIN)
        return false;
    while (visitor->left.up == 0 && visitor->left.down > 0) {
        count = send(visitor->fd, zeros,
                     visitor->left.down < sizeof zeros ? visitor->left.down : sizeof zeros, MSG_NOSIGNAL);
        if (count < 0)
            return errno == EAGAIN;
        visitor->left.down -= (size_t)count;
    }
    return !visitor->was_answered;
}

static void on_event(struct visitor *visitor)
{
    if (visitor->is_listener) {
        for (int fd; (fd = accept4(visitor->fd, NULL, NULL, SOCK_NONBLOCK)) >= 0;)
            watch(fd, false, visitor->is_plain);
    } else if (!serve(visitor)) {
        epoll_ctl(poller, EPOLL_CTL_DEL, visitor->fd, NULL);
        close(visitor->fd);
        free(visitor);
    }
}

/* Each port has a process of its own, so that a request never waits for a bulk stream at the origin. */
int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-origin 443|80");
    poller = epoll_create1(0);
    listen_on((uint16_t)strtoul(argv[1], NULL, 10));
    puts("ready");
    fflush(stdout);
    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(poller, events, 64, -1);
        for (int i = 0; i < count; i++)
            on_event(events[i].data.ptr);
    }
}
