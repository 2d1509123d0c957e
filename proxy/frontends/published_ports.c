#include "proxy/frontends/published_ports.h"

#include "http/browser_access.h"
#include "proxy/core/relay.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct published_listener *listener_of(const struct stream *stream)
{
    return CONTAINER_OF(unconst(stream->frontend), struct published_listener, frontend);
}

/* Many clients send the token with every request, and the sandbox must see it in none. */
static bool hide_token(struct flow *up, const struct published_options *options)
{
    up->filter = malloc(sizeof *up->filter);
    if (up->filter)
        *up->filter = (struct field_filter){options->header, .removes_cookies = options->site[0] != '\0'};
    return up->filter != NULL;
}

/* Each of a browser's requests must be judged, so only this one goes on, and without the token. */
static struct refusal stage_request(struct stream *stream, const struct browser_access *access,
                                    struct http_request *request, const struct target *host)
{
    static char cookies[HTTP_HEAD_MAX];

    browser_access_remove_tokens(access, &request->head, &WRITER_OVER(cookies));
    stream->verdict.protocol = PROTOCOL_HTTP;
    stream->target.expectation = request->expectation;
    return relay_stage_request(stream, request, target_host_text(host).text, host->port);
}

/* It answers a link and a preflight itself, and then ends the stream. */
static struct refusal admit_browser(struct stream *stream, struct slice head)
{
    const struct published_options *options = listener_of(stream)->ports->options;
    const struct browser_access access = {options->site, RELAY_LINK_PREFIX, RELAY_LINK_PARAMETER,
                                          options->token};
    struct http_request request;
    struct target host;

    if (!options->site[0] || http_request_parse(head, &request).reason)
        return refusal_of(REASON_BAD_TOKEN, NULL);
    char text[BROWSER_ACCESS_RESPONSE_MAX];
    struct writer response = WRITER_OVER(text);

    switch (browser_access_judge(&access, &request, &host)) {
    case BROWSER_ADMITTED:
        return stage_request(stream, &access, &request, &host);
    case BROWSER_WITHOUT_TOKEN:
        return refusal_of(REASON_BAD_TOKEN, NULL);
    case BROWSER_FROM_ANOTHER_SITE:
        return refusal_of(REASON_CROSS_SITE, NULL);
    case BROWSER_WANTS_WORKER:
        return refusal_of(REASON_CROSS_SITE,
                          "a service worker at an address could read the token in the link");
    case BROWSER_OPENS_LINK:
        browser_access_write_welcome(&access, &request, &host, &response);
        break;
    case BROWSER_ASKS_FOR_CORS:
        browser_access_write_consent(&request, &response);
        break;
    }
    transport_write(stream->client, writer_result(&response), TRANSPORT_NOW);
    records_link(&stream->proxy->log, stream->connection_id, stream->target.port);
    stream_end_answered(stream);
    return NO_REFUSAL;
}

static struct refusal admit(struct stream *stream, struct slice head)
{
    const struct published_options *options = listener_of(stream)->ports->options;
    struct http_head parsed;
    struct slice token;
    struct refusal refusal = http_head_parse(head, HTTP_HEAD_OF_REQUEST, &parsed);

    if (refusal.reason)
        return refusal;
    size_t tokens = http_head_find(&parsed, options->header, &token);

    if (tokens == 0)
        return admit_browser(stream, head);
    if (tokens > 1 || !slice_equals_in_constant_time(token, options->token))
        return refusal_of(REASON_BAD_TOKEN, NULL);
    stream->verdict.protocol = PROTOCOL_OTHER;
    return hide_token(&stream->up, options) ? NO_REFUSAL : refusal_of(REASON_OVERLOADED, NULL);
}

static void check_token(struct stream *stream)
{
    struct slice head = stream_take_head(stream);

    if (head.length == 0)
        return;
    struct refusal refusal = admit(stream, head);

    if (refusal.reason)
        stream_end(stream, refusal, NULL);
    else if (stream->proxy->is_frozen)
        stream_refuse(stream, REASON_FROZEN);
    else if (stream->step->state != STREAM_ENDED)
        published_origin_reach(&listener_of(stream)->ports->origin, stream);
}

static bool publish(struct published_listener *published, struct proxy *proxy,
                    const struct published_port *port, struct error *error)
{
    static const struct stream_step reading_head = {.state = STREAM_FINDING_TARGET, .on_input = check_token};
    struct error cause = {0};

    published->frontend = (struct frontend){
        .event = "ingress", .port = ntohs(port->destination.ipv4.sin_port), .first_step = &reading_head};
    INVARIANT(socket_address_ip(&port->destination.any, &published->ports->origin.address));
    if (listener_start(&published->listener, proxy, &port->listen, &published->frontend, &cause))
        return true;
    error_add(error, "cannot publish on %s: %s", socket_address_format(&port->listen).text,
              error_cause(&cause).text);
    error_clear(&cause);
    return false;
}

bool published_ports_start(struct published_ports *ports, struct proxy *proxy,
                           const struct published_options *options, int link, struct error *error)
{
    ports->options = options;
    ports->origin = (struct published_origin){&options->host, .has_address_or_host = options->has_host};
    if (!published_origin_start(&ports->origin, proxy, link))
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
    transport_close(ports->origin.sockets);
}
