#include "proxy/listener.h"

#include "proxy/connection.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 64
#define PAUSE_MS 50

static void on_pause_over(uv_timer_t *timer)
{
    struct listener *listener = timer->data;

    endpoint_yield(listener->endpoint);
}

static void on_ready(struct endpoint *endpoint)
{
    struct listener *listener = endpoint->owner;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(endpoint->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            connection_accept(listener->proxy, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED) {
            /* Out of descriptors or memory. The clients wait in the backlog, and bring no new edge. */
            uv_timer_start(&listener->pause, on_pause_over, PAUSE_MS, 0);
            return;
        }
    }
    endpoint_yield(endpoint);
}

static bool bind_and_listen(int fd, union socket_address *address)
{
    socklen_t size = socket_address_size(address);
    int on = 1;

    /* The client is next door. Where BBR is the default, its pacing timers would double a transfer's cost. */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1);

    /* Accepted sockets inherit these options. The kernel lowers the backlog to its own limit. */
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
           bind(fd, &address->any, size) == 0 && listen(fd, INT_MAX) == 0 &&
           getsockname(fd, &address->any, &size) == 0;
}

bool listener_start(struct listener *listener, struct proxy *proxy, const union socket_address *address)
{
    *listener = (struct listener){.proxy = proxy, .address = *address, .pause.data = listener};
    uv_timer_init(&proxy->loop, &listener->pause);

    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    if (!bind_and_listen(fd, &listener->address)) {
        int error = errno;
        close(fd);
        errno = error;
        return false;
    }
    listener->endpoint = endpoint_open(&proxy->poller, fd, on_ready, listener);
    return listener->endpoint != NULL;
}

void listener_stop(struct listener *listener)
{
    if (!listener->endpoint)
        return;
    uv_timer_stop(&listener->pause);
    endpoint_close(listener->endpoint);
    listener->endpoint = NULL;
}
