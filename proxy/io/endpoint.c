#include "proxy/io/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EVENTS_PER_TURN 256
#define TASK_ROUNDS_PER_TURN 4 /* two tasks that wake each other must not keep the loop from turning */

struct endpoint {
    struct transport transport;
    int fd;
    struct poller *poller;
    struct link ready_link;
};

static struct endpoint *endpoint_of(struct transport *transport)
{
    INVARIANT(endpoint_is_plain(transport));
    return CONTAINER_OF(transport, struct endpoint, transport);
}

static void mark_ready(struct endpoint *endpoint)
{
    if (!list_is_linked(&endpoint->ready_link))
        list_append(&endpoint->poller->ready, &endpoint->ready_link);
}

static void run_tasks(struct poller *poller)
{
    struct link marker;

    list_append(&poller->tasks, &marker);
    for (struct link *link; (link = list_pop(&poller->tasks)) != &marker;) {
        struct task *task = CONTAINER_OF(link, struct task, link);

        task->run(task);
    }
}

static void on_idle(uv_idle_t *idle);

/* An endpoint that yields goes behind the marker, and so waits for the next turn. */
static void run_ready(struct poller *poller)
{
    struct link marker;

    poller->is_running = true;
    list_append(&poller->ready, &marker);
    for (struct link *link; (link = list_pop(&poller->ready)) != &marker;) {
        struct endpoint *endpoint = CONTAINER_OF(link, struct endpoint, ready_link);
        endpoint->transport.on_ready(&endpoint->transport);
    }
    for (int round = 0; round < TASK_ROUNDS_PER_TURN && !list_is_empty(&poller->tasks); round++)
        run_tasks(poller);
    poller->is_running = false;
    if (list_is_empty(&poller->ready) && list_is_empty(&poller->tasks))
        uv_idle_stop(&poller->idle);
    else
        uv_idle_start(&poller->idle, on_idle);
}

void endpoint_defer(struct poller *poller, struct task *task)
{
    if (!list_is_linked(&task->link))
        list_append(&poller->tasks, &task->link);
    if (!poller->is_running)
        uv_idle_start(&poller->idle, on_idle);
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
        struct transport *transport = &endpoint->transport;
        uint32_t seen = events[i].events;

        transport->has_failed |= (seen & EPOLLERR) != 0;
        transport->peer_has_closed |= (seen & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
        transport->is_readable |= (seen & EPOLLIN) != 0 || transport->peer_has_closed;
        transport->is_writable |= (seen & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
        mark_ready(endpoint);
    }
    run_ready(poller);
}

bool endpoint_start_poller(struct poller *poller, uv_loop_t *loop, struct error *error)
{
    list_init(&poller->ready);
    list_init(&poller->tasks);
    poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    int cause = poller->epoll_fd < 0 ? errno : -uv_poll_init(loop, &poller->poll, poller->epoll_fd);
    if (cause)
        return error_add(error, "cannot set up epoll: %s", strerror(cause));
    uv_idle_init(loop, &poller->idle);
    poller->poll.data = poller->idle.data = poller;
    uv_poll_start(&poller->poll, UV_READABLE, on_events);
    return true;
}

static ssize_t after_transfer(struct transport *transport, ssize_t result, bool *is_ready)
{
    if (result > 0)
        return result;
    if (result < 0 && errno == EAGAIN) {
        *is_ready = false;
        return TRANSPORT_WAIT;
    }
    transport->has_failed = true;
    transport->was_cut |= result < 0 && errno != EPIPE; /* which a reset gives only after a FIN */
    return TRANSPORT_FAILED;
}

static ssize_t after_read(struct transport *transport, ssize_t result)
{
    /* The kernel reports a reset once. If a write took the report, a read sees a plain end. */
    if (result == 0 && !transport->was_cut) {
        transport->is_at_end = true;
        return TRANSPORT_END;
    }
    return after_transfer(transport, result, &transport->is_readable);
}

static ssize_t read_socket(struct transport *transport, char *into, size_t size,
                           enum transport_read_mode mode)
{
    static const int flags[] = {[TRANSPORT_PEEK] = MSG_PEEK, [TRANSPORT_DISCARD] = MSG_TRUNC};
    ssize_t count = after_read(transport, recv(endpoint_fd(transport), into, size, flags[mode]));

    /* A short read has emptied the socket, and more bytes bring another edge. A FIN's may have passed. */
    if (mode == TRANSPORT_TAKE && count > 0 && (size_t)count < size && !transport->peer_has_closed)
        transport->is_readable = false;
    return count;
}

static ssize_t write_socket(struct transport *transport, struct slice bytes, enum transport_write_mode mode)
{
    int flags = mode == TRANSPORT_WITH_FIN ? MSG_NOSIGNAL | MSG_MORE : MSG_NOSIGNAL;
    ssize_t result = send(endpoint_fd(transport), bytes.data, bytes.length, flags);

    return after_transfer(transport, result, &transport->is_writable);
}

static void shut_down_socket(struct transport *transport, enum transport_shutdown_mode mode)
{
    struct linger at_once = {.l_onoff = 1, .l_linger = 0};

    if (mode == TRANSPORT_FIN) {
        shutdown(endpoint_fd(transport), SHUT_WR);
        return;
    }
    setsockopt(endpoint_fd(transport), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    transport->has_failed = true;
}

static void keep_socket_alive(struct transport *transport, int after_seconds)
{
    setsockopt(endpoint_fd(transport), IPPROTO_TCP, TCP_KEEPIDLE, &after_seconds, sizeof after_seconds);
    setsockopt(endpoint_fd(transport), SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static size_t count_unsent(struct transport *transport)
{
    int count = 0;

    return ioctl(endpoint_fd(transport), SIOCOUTQNSD, &count) == 0 ? (size_t)count : 0;
}

static void yield_socket(struct transport *transport)
{
    struct endpoint *endpoint = endpoint_of(transport);

    mark_ready(endpoint);
    uv_idle_start(&endpoint->poller->idle, on_idle);
}

static void close_socket(struct transport *transport)
{
    struct endpoint *endpoint = endpoint_of(transport);

    /* Closing is not enough: while anyone reads /proc/PID/fd, the socket outlives it, with its events. */
    epoll_ctl(endpoint->poller->epoll_fd, EPOLL_CTL_DEL, endpoint->fd, NULL);
    list_remove(&endpoint->ready_link);
    close(endpoint->fd);
    free(endpoint);
}

static const struct transport_ops socket_ops = {
    .read = read_socket,
    .write = write_socket,
    .shutdown = shut_down_socket,
    .keep_alive = keep_socket_alive,
    .unsent = count_unsent,
    .yield = yield_socket,
    .close = close_socket,
};

struct transport *endpoint_open(struct poller *poller, int fd, transport_callback *on_ready, void *owner)
{
    struct endpoint *endpoint = malloc(sizeof *endpoint);
    struct epoll_event interest = {.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data.ptr = endpoint};

    if (!endpoint || epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &interest) != 0) {
        free(endpoint);
        close(fd);
        return NULL;
    }
    *endpoint = (struct endpoint){.fd = fd, .poller = poller};
    endpoint->transport = (struct transport){.ops = &socket_ops, .on_ready = on_ready, .owner = owner};
    return &endpoint->transport;
}

bool endpoint_is_plain(const struct transport *transport)
{
    return transport->ops == &socket_ops;
}

int endpoint_fd(struct transport *transport)
{
    return endpoint_of(transport)->fd;
}

ssize_t endpoint_splice_to_pipe(struct transport *transport, int pipe_fd, size_t size)
{
    return after_read(transport,
                      splice(endpoint_fd(transport), NULL, pipe_fd, NULL, size, SPLICE_F_NONBLOCK));
}

ssize_t endpoint_splice_from_pipe(struct transport *transport, int pipe_fd, size_t size)
{
    ssize_t result = splice(pipe_fd, NULL, endpoint_fd(transport), NULL, size, SPLICE_F_NONBLOCK);

    return after_transfer(transport, result, &transport->is_writable);
}
