/* The benchmark's origin: zeros for a hello on port 443, and a small page for a request on port 80. */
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
    answer_size unsent;
    size_t received;
    char request[1024];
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

static void answer_if_asked(struct visitor *visitor)
{
    if (!visitor->is_plain && visitor->received == HELLO_SIZE) {
        memcpy(&visitor->unsent, visitor->request + HELLO_RANDOM_OFFSET, sizeof visitor->unsent);
    } else if (visitor->is_plain && memmem(visitor->request, visitor->received, "\r\n\r\n", 4)) {
        char head[128];
        int size =
            snprintf(head, sizeof head, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n",
                     PLAIN_BODY_SIZE);
        send(visitor->fd, head, (size_t)size, MSG_NOSIGNAL | MSG_MORE);
        visitor->unsent = PLAIN_BODY_SIZE;
        visitor->was_answered = true;
    }
}

/* Returns whether the visit goes on. */
static bool serve(struct visitor *visitor)
{
    ssize_t count;

    while ((count = recv(visitor->fd, visitor->request + visitor->received,
                         sizeof visitor->request - visitor->received, 0)) > 0) {
        visitor->received += (size_t)count;
        answer_if_asked(visitor);
    }
    if (count == 0 || errno != EAGAIN)
        return false;
    while (visitor->unsent > 0) {
        count = send(visitor->fd, zeros, visitor->unsent < sizeof zeros ? visitor->unsent : sizeof zeros,
                     MSG_NOSIGNAL);
        if (count < 0)
            return errno == EAGAIN;
        visitor->unsent -= (size_t)count;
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

int main(void)
{
    poller = epoll_create1(0);
    listen_on(443);
    listen_on(80);
    puts("ready");
    fflush(stdout);
    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(poller, events, 64, -1);
        for (int i = 0; i < count; i++)
            on_event(events[i].data.ptr);
    }
}
