#include "proxy/frontends/http_proxy.h"

#include "proxy/core/admission.h"
#include "proxy/frontends/host_ports.h"
#include "proxy/inside/name_table.h"
#include "proxy/log/records.h"

#include <string.h>

/* The instance tells the probe that this sidecar is its own. */
static void answer_probe(struct stream *stream)
{
    struct proxy *proxy = stream->proxy;
    char text[128];
    struct writer answer = WRITER_OVER(text);

    proxy->awaits_probe = false;
    writer_format(&answer, "HTTP/1.1 204 %s\r\n\r\n", proxy->log.identity.instance.text);
    transport_write(stream->client, writer_result(&answer), TRANSPORT_NOW);
    records_probe(&proxy->log, stream->connection_id);
    stream_end_answered(stream);
}

/* Some clients look a name up themselves, and then give the proxy its address. */
static void restore_name(struct name_table *names, struct target *target)
{
    if (names && target->has_address && address_is_ipv4(&target->address) &&
        name_table_find(names, socket_address_of(&target->address, 0).ipv4.sin_addr, &target->host))
        target->is_literal = target->has_address = false;
}

static void find_target(struct stream *stream)
{
    struct http_request request;
    struct slice head = stream_take_head(stream);

    if (head.length == 0)
        return;
    struct refusal refusal = http_request_parse(head, &request);
    memcpy(stream->target.method, request.method.data, request.method.length);
    stream->target.expectation = request.expectation;
    if (!refusal.reason && request.form == HTTP_FORM_ORIGIN)
        refusal = refusal_of(REASON_BAD_REQUEST, "this is a proxy, and the request has no http:// URL");

    if (stream->proxy->awaits_probe && slice_equals(request.path, "*")) {
        answer_probe(stream);
    } else if (refusal.reason) {
        struct evidence evidence = stream_set_target(stream, &request.target);
        stream_end(stream, refusal, &evidence);
    } else if (!host_ports_take(stream, &request)) {
        restore_name(stream->proxy->names, &request.target);
        admission_begin(stream, &request.target, request.form == HTTP_FORM_CONNECT ? NULL : &request);
    }
}

static bool confirm_tunnel(struct stream *stream)
{
    struct slice established = slice_of("HTTP/1.1 200 Connection established\r\n\r\n");

    return transport_write(stream->client, established, TRANSPORT_NOW) == (ssize_t)established.length;
}

static const struct stream_step reading_head = {.state = STREAM_FINDING_TARGET, .on_input = find_target};

const struct frontend http_proxy_frontend = {
    .event = "egress",
    .is_in_metrics = true,
    .first_step = &reading_head,
    .confirm_tunnel = confirm_tunnel,
};
