#include "proxy/frontends/published_ports.h"

#include "proxy/core/admission.h"
#include "system/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define CONNECT_TIMEOUT_MS 5000 /* the origin is on this machine */

static const struct published_listener *listener_of(const struct stream *stream)
{
    return CONTAINER_OF(unconst(stream->frontend), struct published_listener, frontend);
}

static void on_connecting(struct transport *origin)
{
    struct stream *stream = origin->owner;

    if (origin->has_failed) {
        stream_refuse(stream, REASON_SERVICE_DOWN);
    } else if (origin->is_writable) {
        stream_attach_origin(stream, origin);
        admission_allow(stream);
    }
}

/* Takes over `fd`, which is -1 if no socket could be had. */
static void connect_origin(struct stream *stream, int fd, struct checked_address to)
{
    if (fd < 0) {
        stream_refuse(stream, REASON_OVERLOADED);
        return;
    }
    stream->origin =
        dial_connect(&stream->proxy->poller, fd, &to, stream->target.port, on_connecting, stream);
    if (stream->origin)
        stream->route = (struct stream_route){.has_address = true, .address = to.address};
    else
        stream_refuse(stream, errno == ENOMEM ? REASON_OVERLOADED : REASON_SERVICE_DOWN);
}

static void dial_origin(struct stream *stream, const struct address *address)
{
    struct checked_address to = address_trust_configured(address);

    connect_origin(stream, dial_socket(&to), to);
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
    dial_origin(stream, &answers.items[chosen]);
}

static void hand_out_sockets(struct transport *sockets)
{
    struct published_ports *ports = sockets->owner;

    while (!list_is_empty(&ports->waiting)) {
        int fd;
        if (packet_receive(endpoint_fd(sockets), &(char){0}, 1, &fd, 1) < 0 && errno == EAGAIN)
            return;
        struct stream *stream = CONTAINER_OF(list_pop(&ports->waiting), struct stream, wait.link);
        connect_origin(stream, fd, address_trust_configured(&listener_of(stream)->destination));
    }
}

static void reach_origin(struct stream *stream, struct published_ports *ports)
{
    static const struct stream_step dialling = {
        .state = STREAM_DIALLING, .on_ready = stream_end_if_client_failed, .timeout = {REASON_SERVICE_DOWN}};
    const struct hostname *host = &ports->options->host;

    stream->verdict.protocol = PROTOCOL_OTHER;
    stream_enter(stream, &dialling);
    stream_set_timeout(stream, CONNECT_TIMEOUT_MS);
    if (ports->sockets) {
        list_append(&ports->waiting, &stream->wait.link);
        hand_out_sockets(ports->sockets);
    } else if (host->length > 0) {
        stream->wait.lookup.on_done = on_resolved;
        resolver_forget(&stream->proxy->resolver, host); /* its container may be a new one */
        resolver_resolve_configured(&stream->proxy->resolver, host, &stream->wait.lookup);
    } else {
        dial_origin(stream, &listener_of(stream)->destination);
    }
}

/* Many clients send the token with every request, and the sandbox must see it in none. */
static bool hide_token(struct flow *up, const char *header)
{
    up->filter = malloc(sizeof *up->filter);
    if (up->filter)
        *up->filter = (struct field_filter){.name = header};
    return up->filter != NULL;
}

static void check_token(struct stream *stream)
{
    struct published_ports *ports = listener_of(stream)->ports;
    struct slice head = stream_take_head(stream);
    struct http_head parsed;
    struct slice token;

    if (head.length == 0)
        return;
    struct refusal refusal = http_head_parse(head, HTTP_HEAD_OF_REQUEST, &parsed);
    if (refusal.reason)
        stream_end(stream, refusal, NULL);
    else if (http_head_find(&parsed, ports->options->header, &token) != 1 ||
             !slice_equals_in_constant_time(token, ports->options->token))
        stream_refuse(stream, REASON_BAD_TOKEN);
    else if (stream->proxy->is_frozen)
        stream_refuse(stream, REASON_FROZEN);
    else if (!hide_token(&stream->up, ports->options->header))
        stream_refuse(stream, REASON_OVERLOADED);
    else
        reach_origin(stream, ports);
}

static bool publish(struct published_listener *published, struct proxy *proxy,
                    const struct published_port *port, struct error *error)
{
    static const struct stream_step reading_head = {.state = STREAM_FINDING_TARGET, .on_input = check_token};
    struct error cause = {0};

    published->frontend = (struct frontend){
        .event = "ingress", .port = ntohs(port->destination.ipv4.sin_port), .first_step = &reading_head};
    INVARIANT(socket_address_ip(&port->destination.any, &published->destination));
    if (listener_start(&published->listener, proxy, &port->listen, &published->frontend, &cause))
        return true;
    error_add(error, "cannot publish on %s: %s", socket_address_format(&port->listen).text,
              error_cause(&cause).text);
    error_clear(&cause);
    return false;
}

bool published_ports_start(struct published_ports *ports, struct proxy *proxy,
                           const struct published_options *options, struct error *error)
{
    ports->options = options;
    list_init(&ports->waiting);
    if (options->gets_sockets && fcntl(CHANNEL_SOCKETS_FD, F_SETFL, O_NONBLOCK) == 0)
        ports->sockets = endpoint_open(&proxy->poller, CHANNEL_SOCKETS_FD, hand_out_sockets, ports);
    if (options->gets_sockets && !ports->sockets)
        return error_add(error, "cannot use the launcher's descriptors: %s", strerror(errno));
    for (size_t i = 0; i < options->count; i++) {
        ports->listeners[i].ports = ports;
        if (!publish(&ports->listeners[i], proxy, &options->ports[i], error))
            return false;
    }
    return true;
}

void published_ports_stop_listening(struct published_ports *ports)
{
    for (size_t i = 0; i < COUNT_OF(ports->listeners); i++)
        listener_stop(&ports->listeners[i].listener);
}

void published_ports_stop(struct published_ports *ports)
{
    transport_close(ports->sockets);
}
