#include "proxy/frontends/listener.h"

#include "net/tcp_listen.h"
#include "proxy/core/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 64
#define PAUSE_MS 50

static void on_pause_over(uv_timer_t *timer)
{
    struct listener *listener = timer->data;

    transport_yield(listener->transport);
}

static void on_ready(struct transport *transport)
{
    struct listener *listener = transport->owner;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(endpoint_fd(transport), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            connection_accept(listener->proxy, fd, listener->frontend);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED) {
            /* Out of descriptors or memory. The clients wait in the backlog, and bring no new edge. */
            uv_timer_start(&listener->pause, on_pause_over, PAUSE_MS, 0);
            return;
        }
    }
    transport_yield(transport);
}

bool listener_start(struct listener *listener, struct proxy *proxy, const union socket_address *address,
                    const struct frontend *frontend, struct error *error)
{
    int fd = tcp_listen_bind(address);

    return fd >= 0 ? listener_adopt(listener, proxy, fd, frontend, error)
                   : error_add(error, "%s", strerror(errno));
}

bool listener_adopt(struct listener *listener, struct proxy *proxy, int fd, const struct frontend *frontend,
                    struct error *error)
{
    *listener = (struct listener){.proxy = proxy, .frontend = frontend, .pause.data = listener};
    uv_timer_init(&proxy->loop, &listener->pause);

    /* Accepted sockets inherit these. The client is on this machine, and BBR's pacing would double its cost.
     */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno" - 1);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    /* The kernel lowers the backlog to its own limit. */
    if (fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && listen(fd, INT_MAX) == 0 &&
        getsockname(fd, &listener->address.any, &(socklen_t){sizeof listener->address}) == 0)
        listener->transport = endpoint_open(&proxy->poller, fd, on_ready, listener);
    return listener->transport || error_add(error, "%s", strerror(errno));
}

void listener_stop(struct listener *listener)
{
    if (!listener->transport)
        return;
    uv_timer_stop(&listener->pause);
    transport_close(listener->transport);
    listener->transport = NULL;
}
