#include "proxy/frontends/published_origin.h"

#include "proxy/core/admission.h"
#include "proxy/proxy.h"
#include "system/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define CONNECT_TIMEOUT_MS 5000 /* the origin is on this machine */

/* Node resolves "localhost" to the second, so Vite listens only there. */
static const struct address loopbacks[] = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, {{[15] = 1}}};

static void hand_out_sockets(struct transport *sockets);

static void try_loopback(struct stream *stream)
{
    struct published_origin *origin = stream->published.origin;

    transport_close(stream->origin);
    stream->origin = NULL;
    if (!origin->sockets || stream->published.loopbacks_tried == COUNT_OF(loopbacks)) {
        stream_refuse(stream, REASON_SERVICE_DOWN);
        return;
    }
    list_append(&origin->waiting, &stream->wait.link);
    transport_yield(origin->sockets);
}

static void on_connecting(struct transport *origin)
{
    struct stream *stream = origin->owner;

    if (origin->has_failed) {
        try_loopback(stream);
    } else if (origin->is_writable) {
        stream_attach_origin(stream, origin);
        admission_allow(stream);
    }
}

static void note_attempt(struct stream *stream, const struct address *address)
{
    stream->route = (struct stream_route){.has_address = true, .address = *address};
    if (!stream->origin)
        try_loopback(stream);
}

static void dial_container(struct stream *stream, const struct address *address)
{
    struct checked_address to = address_trust_configured(address);
    int fd = dial_socket(&to);

    if (fd < 0) {
        stream_refuse(stream, REASON_OVERLOADED);
        return;
    }
    stream->origin =
        dial_connect(&stream->proxy->poller, fd, &to, stream->target.port, on_connecting, stream);
    note_attempt(stream, address);
}

/* The socket is of IPv6, unless the sandbox has none. It takes an IPv4 address in the mapped form. */
static void dial_loopback(struct stream *stream, int fd)
{
    const struct address *address = &loopbacks[stream->published.loopbacks_tried++];
    union socket_address to = socket_address_of(address, stream->target.port);
    int family = AF_INET;

    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    if (family == AF_INET6) {
        to.ipv6 = (struct sockaddr_in6){AF_INET6, htons(stream->target.port)};
        memcpy(&to.ipv6.sin6_addr, address->bytes, sizeof address->bytes);
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &to.any, socket_address_size(&to)) == 0 || errno == EINPROGRESS)
        stream->origin = endpoint_open(&stream->proxy->poller, fd, on_connecting, stream);
    else
        close(fd);
    note_attempt(stream, address);
}

static void hand_out_sockets(struct transport *sockets)
{
    struct published_origin *origin = sockets->owner;

    while (!list_is_empty(&origin->waiting)) {
        int fd;

        if (packet_receive(endpoint_fd(sockets), &(char){0}, 1, &fd, 1) < 0 && errno == EAGAIN)
            return;
        struct stream *stream = CONTAINER_OF(list_pop(&origin->waiting), struct stream, wait.link);

        if (fd < 0)
            stream_refuse(stream, REASON_OVERLOADED);
        else
            dial_loopback(stream, fd);
    }
}

/* A server in a container mostly listens on 0.0.0.0, so IPv4 is preferred. */
static void on_resolved(struct resolver_waiter *waiter, struct refusal refusal, struct address_list answers)
{
    struct stream *stream = CONTAINER_OF(waiter, struct stream, wait.lookup);
    size_t chosen = 0;

    if (refusal.reason) {
        stream_refuse(stream, REASON_SERVICE_DOWN);
        return;
    }
    while (chosen + 1 < answers.count && !address_is_ipv4(&answers.items[chosen]))
        chosen++;
    dial_container(stream, &answers.items[chosen]);
}

void published_origin_reach(struct published_origin *origin, struct stream *stream)
{
    static const struct stream_step dialling = {
        .state = STREAM_DIALLING, .on_ready = stream_end_if_client_failed, .timeout = {REASON_SERVICE_DOWN}};

    stream->published.origin = origin;
    stream_enter(stream, &dialling);
    stream_set_timeout(stream, CONNECT_TIMEOUT_MS);
    if (!origin->has_address_or_host) {
        try_loopback(stream);
    } else if (origin->host->length > 0) {
        stream->wait.lookup.on_done = on_resolved;
        resolver_forget(&stream->proxy->resolver, origin->host); /* its container may be a new one */
        resolver_resolve_configured(&stream->proxy->resolver, origin->host, &stream->wait.lookup);
    } else {
        dial_container(stream, &origin->address);
    }
}

bool published_origin_start(struct published_origin *origin, struct proxy *proxy, int link)
{
    list_init(&origin->waiting);
    if (link >= 0 && fcntl(link, F_SETFL, O_NONBLOCK) == 0)
        origin->sockets = endpoint_open(&proxy->poller, link, hand_out_sockets, origin);
    return link < 0 || origin->sockets;
}
