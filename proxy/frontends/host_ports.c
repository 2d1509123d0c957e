#include "proxy/frontends/host_ports.h"

#include "net/unix_socket.h"
#include "proxy/core/admission.h"
#include "proxy/core/relay.h"
#include "system/host_link.h"
#include "system/packet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct refusal refusal_for(uint32_t outcome)
{
    if (outcome == HOST_LINK_FORBIDDEN)
        return refusal_of(REASON_PORT_NOT_ALLOWED,
                          "that port of the host is a gateway's, or a sandbox's own");
    if (outcome == HOST_LINK_NOT_LISTENING)
        return refusal_of(REASON_CONNECT_FAILURE, "nothing listens on that port of the host's loopback");
    return refusal_of(REASON_OVERLOADED, "the supervisor cannot connect to the host's port");
}

static void on_connecting(struct transport *origin)
{
    struct stream *stream = origin->owner;

    if (origin->has_failed) {
        stream_end(stream, refusal_for(HOST_LINK_NOT_LISTENING), NULL);
    } else if (origin->is_writable) {
        stream_attach_origin(stream, origin);
        admission_allow(stream);
    }
}

/* Answers come in order, so one that is not for the first stream is for a stream that has ended. */
static void take_answer(struct host_port_relay *relay, struct host_link_message answer, int fd)
{
    struct stream *stream =
        list_is_empty(&relay->asked) ? NULL : CONTAINER_OF(relay->asked.next, struct stream, wait.link);

    relay->questions--;
    if (!stream || stream->connection_id != answer.id) {
        close(fd);
        return;
    }
    list_remove(&stream->wait.link);
    if (fd >= 0)
        stream->origin = endpoint_open(&stream->proxy->poller, fd, on_connecting, stream);
    if (!stream->origin)
        stream_end(stream, refusal_for(answer.outcome), NULL);
}

static void ask_supervisor(struct host_port_relay *relay)
{
    while (!list_is_empty(&relay->unasked) && relay->questions < HOST_LINK_QUESTIONS_MAX) {
        struct stream *stream = CONTAINER_OF(list_pop(&relay->unasked), struct stream, wait.link);
        struct host_link_message question = {stream->connection_id, stream->target.port};

        if (send(endpoint_fd(relay->supervisor), &question, sizeof question, MSG_NOSIGNAL) ==
            sizeof question) {
            list_append(&relay->asked, &stream->wait.link);
            relay->questions++;
        } else {
            stream_end(stream, refusal_for(HOST_LINK_FAILED), NULL);
        }
    }
}

static void on_answers(struct transport *supervisor)
{
    struct host_link_message answer;
    int fd;

    while (packet_receive(endpoint_fd(supervisor), &answer, sizeof answer, &fd, 1) == sizeof answer)
        take_answer(supervisor->owner, answer, fd);
    ask_supervisor(supervisor->owner);
}

static void dial(struct stream *stream)
{
    static const struct stream_step dialling = {.state = STREAM_DIALLING,
                                                .on_ready = stream_end_if_client_failed,
                                                .timeout = {REASON_ORIGIN_TIMEOUT}};
    struct proxy *proxy = stream->proxy;

    stream_enter(stream, &dialling);
    stream_set_timeout(stream, 1000 * (uint64_t)proxy->policy->limits.connect_timeout);
    list_append(&proxy->host_ports->unasked, &stream->wait.link);
    ask_supervisor(proxy->host_ports);
}

static void on_client(struct stream *stream)
{
    if (admission_begin_host_port(
            stream, CONTAINER_OF(unconst(stream->frontend), struct host_port_listener, frontend)->inside))
        dial(stream);
}

bool host_ports_take(struct stream *stream, const struct http_request *request)
{
    const struct target *target = &request->target;
    const struct host_port *port =
        inside_find_host_port(&stream->proxy->policy->inside.host_ports, target->port);
    struct refusal refusal = NO_REFUSAL;

    if (!stream->proxy->host_ports || !port || !inside_is_loopback(target))
        return false;
    stream->target.port = port->host;
    if (!admission_begin_host_port(stream, port->inside))
        return true;
    if (request->form == HTTP_FORM_CONNECT) {
        pool_consume(stream->up.pool, &stream->up.inbox, stream->head_scan.scanned);
    } else {
        stream->target.is_tunnel = false;
        stream->verdict.protocol = PROTOCOL_HTTP;
        refusal = relay_stage_request(stream, request, target_host_text(target).text, target->port);
    }
    if (refusal.reason)
        stream_end(stream, refusal, NULL);
    else
        dial(stream);
    return true;
}

bool host_ports_start(struct host_port_relay *relay, struct proxy *proxy, struct error *error)
{
    int fd = unix_socket_connect(HOST_LINK_PATH, SOCK_SEQPACKET | SOCK_NONBLOCK);

    proxy->host_ports = relay;
    list_init(&relay->unasked);
    list_init(&relay->asked);
    if (fd < 0)
        return error_add(error,
                         "host ports need a Unix socket to the launcher, which an engine on another machine "
                         "or in a virtual one lacks: %s",
                         strerror(errno));
    relay->supervisor = endpoint_open(&proxy->poller, fd, on_answers, relay);
    relay->listeners = calloc(INSIDE_ITEMS_MAX, sizeof *relay->listeners);
    return (relay->supervisor && relay->listeners) || error_add(error, "out of memory");
}

bool host_ports_add(struct host_port_relay *relay, struct proxy *proxy, int listener, uint16_t inside,
                    struct error *error)
{
    static const struct stream_step arriving = {.state = STREAM_FINDING_TARGET, .on_ready = on_client};
    const struct host_port *port = inside_find_host_port(&proxy->policy->inside.host_ports, inside);

    if (!port || relay->count == INSIDE_ITEMS_MAX)
        return error_add(error, "it has sent a listener that the policy does not have");
    struct host_port_listener *added = &relay->listeners[relay->count++];

    added->frontend = (struct frontend){.event = "egress",
                                        .is_in_metrics = true,
                                        .is_silent = true,
                                        .port = port->host,
                                        .first_step = &arriving};
    added->inside = inside;
    return listener_adopt(&added->listener, proxy, listener, &added->frontend, error);
}

void host_ports_stop_listening(struct host_port_relay *relay)
{
    for (size_t i = 0; i < relay->count; i++)
        listener_stop(&relay->listeners[i].listener);
}

void host_ports_free(struct host_port_relay *relay)
{
    transport_close(relay->supervisor);
    free(relay->listeners);
}
