#include "proxy/frontends/published_ports.h"

#include "proxy/core/admission.h"
#include "system/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

static void refuse(struct connection *conn, enum reason reason)
{
    connection_end(conn, refusal_of(reason, NULL), NULL);
}

static void on_connecting(struct transport *service)
{
    struct connection *conn = service->owner;

    if (service->has_failed) {
        refuse(conn, REASON_SERVICE_DOWN);
    } else if (service->is_writable) {
        service->on_ready = connection_on_ready;
        admission_allow(conn);
    }
}

/* Takes over `fd`, which is -1 if no socket could be had. */
static void connect_to_service(struct connection *conn, int fd, const union socket_address *service)
{
    INVARIANT(socket_address_ip(&service->any, &conn->address));
    if (fd < 0) {
        refuse(conn, REASON_OVERLOADED);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &service->any, socket_address_size(service)) != 0 && errno != EINPROGRESS) {
        close(fd);
        refuse(conn, REASON_SERVICE_DOWN);
        return;
    }
    conn->origin = endpoint_open(&conn->proxy->poller, fd, on_connecting, conn);
    if (!conn->origin)
        refuse(conn, REASON_OVERLOADED);
}

static void dial_service(struct connection *conn, const union socket_address *service)
{
    connect_to_service(conn, socket(service->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                       service);
}

/* A container's service mostly listens on 0.0.0.0, so IPv4 is preferred. */
static void on_resolved(struct resolver_waiter *waiter, struct refusal refusal, struct address_list answers)
{
    struct connection *conn = CONTAINER_OF(waiter, struct connection, lookup);
    size_t chosen = 0;

    if (refusal.reason) {
        refuse(conn, REASON_SERVICE_DOWN);
        return;
    }
    while (chosen + 1 < answers.count && !address_is_ipv4(&answers.items[chosen]))
        chosen++;
    union socket_address service = socket_address_of(&answers.items[chosen], conn->port);
    dial_service(conn, &service);
}

static void hand_out_sockets(struct transport *sockets)
{
    struct inbound *inbound = sockets->owner;

    while (!list_is_empty(&inbound->waiting)) {
        int fd;
        if (packet_receive(endpoint_fd(sockets), &(char){0}, 1, &fd, 1) < 0 && errno == EAGAIN)
            return;
        struct connection *conn = CONTAINER_OF(list_pop(&inbound->waiting), struct connection, lookup.link);
        connect_to_service(conn, fd, &conn->published->service);
    }
}

/* Queues what stands before the line of `value`, and drops that line. */
static bool drop_line_of(struct flow *up, struct slice value)
{
    struct slice inbox = pool_bytes(&up->inbox);
    struct slice before = slice_first(inbox, (size_t)(value.data - inbox.data));
    size_t end = before.length + slice_span_until(slice_after(inbox, before.length), "\n") + 1;

    return flow_replace(up, end, slice_first(before, before.length - slice_tail(before, '\n').length));
}

void inbound_judge(struct connection *conn, struct slice head)
{
    struct inbound *inbound = &conn->proxy->inbound;
    struct http_head parsed;
    struct slice shown;
    struct refusal refusal = http_head_parse(head, HTTP_HEAD_OF_REQUEST, &parsed);

    if (!refusal.reason && (http_head_find(&parsed, inbound->options->header, &shown) != 1 ||
                            !slice_equals_in_constant_time(shown, inbound->options->token)))
        refusal.reason = REASON_BAD_TOKEN;
    if (!refusal.reason && conn->proxy->is_frozen)
        refusal.reason = REASON_FROZEN;
    if (!refusal.reason && !drop_line_of(&conn->up, shown))
        refusal.reason = REASON_OVERLOADED;
    if (refusal.reason) {
        connection_end(conn, refusal, NULL);
        return;
    }
    connection_enter(conn, CONNECTION_RESOLVING); /* for its deadline */
    connection_enter(conn, CONNECTION_DIALLING);
    if (inbound->sockets) {
        list_append(&inbound->waiting, &conn->lookup.link);
        hand_out_sockets(inbound->sockets);
    } else if (inbound->options->host.length > 0) {
        conn->lookup.on_done = on_resolved;
        resolver_forget(&conn->proxy->resolver, &inbound->options->host); /* its container may be a new one */
        resolver_resolve(&conn->proxy->resolver, (struct allowed_name){&inbound->options->host},
                         &conn->lookup);
    } else {
        dial_service(conn, &conn->published->service);
    }
}

bool inbound_start(struct inbound *inbound, const struct relay_options *options, struct poller *poller)
{
    inbound->options = options;
    list_init(&inbound->waiting);
    if (options->gets_sockets && fcntl(CHANNEL_SOCKETS_FD, F_SETFL, O_NONBLOCK) == 0)
        inbound->sockets = endpoint_open(poller, CHANNEL_SOCKETS_FD, hand_out_sockets, inbound);
    return inbound->sockets || !options->gets_sockets;
}

void inbound_stop(struct inbound *inbound)
{
    transport_close(inbound->sockets);
}
