#include "proxy/io/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#define EVENTS_PER_TURN 256

static void mark_ready(struct endpoint *endpoint)
{
    if (!list_is_linked(&endpoint->ready_link))
        list_append(&endpoint->poller->ready, &endpoint->ready_link);
}

/* An endpoint that yields goes behind the marker, and so waits for the next turn. */
static void run_ready(struct poller *poller)
{
    struct link marker;

    list_append(&poller->ready, &marker);
    for (struct link *link; (link = list_pop(&poller->ready)) != &marker;) {
        struct endpoint *endpoint = CONTAINER_OF(link, struct endpoint, ready_link);
        endpoint->on_ready(endpoint);
    }
    if (list_is_empty(&poller->ready))
        uv_idle_stop(&poller->idle);
}

static void on_idle(uv_idle_t *idle)
{
    run_ready(idle->data);
}

/* Every event is noted before any callback runs, since a callback may free the endpoint of a later event. */
static void on_events(uv_poll_t *poll, int status, int mask)
{
    struct poller *poller = poll->data;
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(poller->epoll_fd, events, EVENTS_PER_TURN, 0);

    (void)status;
    (void)mask;
    for (int i = 0; i < count; i++) {
        struct endpoint *endpoint = events[i].data.ptr;
        uint32_t seen = events[i].events;

        endpoint->has_failed |= (seen & EPOLLERR) != 0;
        endpoint->peer_has_closed |= (seen & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
        endpoint->is_readable |= (seen & EPOLLIN) != 0 || endpoint->peer_has_closed;
        endpoint->is_writable |= (seen & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
        mark_ready(endpoint);
    }
    run_ready(poller);
}

bool endpoint_start_poller(struct poller *poller, uv_loop_t *loop)
{
    list_init(&poller->ready);
    poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (poller->epoll_fd < 0)
        return false;
    errno = -uv_poll_init(loop, &poller->poll, poller->epoll_fd);
    if (errno)
        return false;
    uv_idle_init(loop, &poller->idle);
    poller->poll.data = poller->idle.data = poller;
    uv_poll_start(&poller->poll, UV_READABLE, on_events);
    return true;
}

struct endpoint *endpoint_open(struct poller *poller, int fd, endpoint_callback *on_ready, void *owner)
{
    struct endpoint *endpoint = malloc(sizeof *endpoint);
    struct epoll_event interest = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data.ptr = endpoint};

    if (!endpoint || epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &interest) != 0) {
        free(endpoint);
        close(fd);
        return NULL;
    }
    *endpoint = (struct endpoint){.fd = fd, .on_ready = on_ready, .owner = owner, .poller = poller};
    return endpoint;
}

void endpoint_close(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    /* Closing is not enough: while anyone reads /proc/PID/fd, the socket outlives it, with its events. */
    epoll_ctl(endpoint->poller->epoll_fd, EPOLL_CTL_DEL, endpoint->fd, NULL);
    list_remove(&endpoint->ready_link);
    close(endpoint->fd);
    free(endpoint);
}

void endpoint_yield(struct endpoint *endpoint)
{
    mark_ready(endpoint);
    uv_idle_start(&endpoint->poller->idle, on_idle);
}

static ssize_t after_transfer(struct endpoint *endpoint, ssize_t result, bool *is_ready)
{
    if (result > 0)
        return result;
    if (result < 0 && errno == EAGAIN) {
        *is_ready = false;
        return ENDPOINT_WAIT;
    }
    endpoint->has_failed = true;
    return ENDPOINT_FAILED;
}

static ssize_t after_read(struct endpoint *endpoint, ssize_t result)
{
    /* The kernel reports a reset once. If a write took the report, a read sees a plain end. */
    if (result == 0 && !endpoint->has_failed) {
        endpoint->is_at_end = true;
        return ENDPOINT_END;
    }
    return after_transfer(endpoint, result, &endpoint->is_readable);
}

ssize_t endpoint_receive(struct endpoint *endpoint, char *into, size_t size)
{
    if (!endpoint->is_readable)
        return ENDPOINT_WAIT;
    ssize_t count = after_read(endpoint, recv(endpoint->fd, into, size, 0));

    /* A short read has emptied the socket, and more bytes bring another edge. A FIN's may have passed. */
    if (count > 0 && (size_t)count < size && !endpoint->peer_has_closed)
        endpoint->is_readable = false;
    return count;
}

ssize_t endpoint_peek(struct endpoint *endpoint, char *into, size_t size)
{
    return endpoint->is_readable ? after_read(endpoint, recv(endpoint->fd, into, size, MSG_PEEK))
                                 : ENDPOINT_WAIT;
}

ssize_t endpoint_discard(struct endpoint *endpoint, size_t size)
{
    return endpoint->is_readable ? after_read(endpoint, recv(endpoint->fd, NULL, size, MSG_TRUNC))
                                 : ENDPOINT_WAIT;
}

ssize_t endpoint_send(struct endpoint *endpoint, struct slice bytes)
{
    return after_transfer(endpoint, send(endpoint->fd, bytes.data, bytes.length, MSG_NOSIGNAL),
                          &endpoint->is_writable);
}

void endpoint_send_last(struct endpoint *endpoint, struct slice bytes)
{
    after_transfer(endpoint, send(endpoint->fd, bytes.data, bytes.length, MSG_NOSIGNAL | MSG_MORE),
                   &endpoint->is_writable);
}

ssize_t endpoint_splice_to_pipe(struct endpoint *endpoint, int pipe_fd, size_t size)
{
    return after_read(endpoint, splice(endpoint->fd, NULL, pipe_fd, NULL, size, SPLICE_F_NONBLOCK));
}

ssize_t endpoint_splice_from_pipe(struct endpoint *endpoint, int pipe_fd, size_t size)
{
    return after_transfer(endpoint, splice(pipe_fd, NULL, endpoint->fd, NULL, size, SPLICE_F_NONBLOCK),
                          &endpoint->is_writable);
}

void endpoint_half_close(struct endpoint *endpoint)
{
    shutdown(endpoint->fd, SHUT_WR);
}

void endpoint_abort(struct endpoint *endpoint)
{
    struct linger at_once = {.l_onoff = 1, .l_linger = 0};

    setsockopt(endpoint->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    endpoint->has_failed = true;
}

void endpoint_keep_alive(struct endpoint *endpoint, int after_seconds)
{
    int on = 1;

    setsockopt(endpoint->fd, IPPROTO_TCP, TCP_KEEPIDLE, &after_seconds, sizeof after_seconds);
    setsockopt(endpoint->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
}
