#include "proxy/frontends/transparent.h"

#include "proxy/core/admission.h"

#include <sys/socket.h>

/* How long a client gets to show what it speaks. On other ports, the server may be meant to speak first. */
#define USUAL_PORT_WAIT_MS 1000
#define OTHER_PORT_WAIT_MS 100
#define TLS_HANDSHAKE 22
#define SO_ORIGINAL_DST 80 /* its header clashes with libc's */

static struct transparent *transparent_of(const struct stream *stream)
{
    return CONTAINER_OF(unconst(stream->frontend), struct transparent, frontend);
}

/* A literal service has no name, so its address waits in the route. */
static struct target target_of(const struct stream *stream)
{
    bool is_literal = stream->target.host.length == 0;

    return (struct target){slice_of(""), stream->target.host,   is_literal,
                           is_literal,   stream->route.address, stream->target.port};
}

/* Any of the ordinary methods, and then a space: an SSH banner has a hyphen. */
static enum error_format format_for(struct slice first)
{
    size_t letters = slice_span(first, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    if (first.length > 0 && first.data[0] == TLS_HANDSHAKE)
        return ERROR_FORMAT_TLS;
    return letters > 2 && slice_starts_with(slice_after(first, letters), " /") ? ERROR_FORMAT_HTTP
                                                                               : ERROR_FORMAT_NONE;
}

static void refuse_unknown_address(struct stream *stream, const struct target *target)
{
    const struct inside_plan *plan = transparent_of(stream)->names.table.plan;
    struct in_addr exhausted = inside_address(plan->range, INSIDE_EXHAUSTED_OFFSET);
    bool is_exhausted =
        address_is_in(&target->address, &(struct address_range){address_from_ipv4(&exhausted), 128});

    stream_end(stream,
               refusal_of(REASON_UNKNOWN_ADDRESS,
                          is_exhausted
                              ? "the sandbox has looked up more names than its synthetic_range has room for"
                              : NULL),
               &(struct evidence){.literal = target->written});
}

static void begin_admission(struct stream *stream)
{
    const struct policy *policy = stream->proxy->policy;
    struct address_range range = inside_range(&policy->inside.range);
    struct slice first = pool_bytes(&stream->up.inbox);
    struct target target = target_of(stream);
    struct address_text literal;

    stream->error_format = format_for(first);
    stream->target.expectation.is_head = slice_starts_with(first, "HEAD ");
    if (target.is_literal) {
        literal = address_format(&target.address);
        target.written = slice_of(literal.text);
    }
    if (target.is_literal && address_is_in(&target.address, &range) &&
        !service_find(&policy->services, &target))
        refuse_unknown_address(stream, &target);
    else
        admission_begin(stream, &target, NULL);
}

/* The first bytes decide nothing but the form of a refusal, which must not come before the request. */
static void await_first_bytes(struct stream *stream)
{
    if (flow_gather(&stream->up, HTTP_HEAD_MAX) != GATHERED_NOTHING)
        begin_admission(stream);
}

static struct sockaddr_in destination_of(const struct stream *stream)
{
    struct sockaddr_in wanted = {0};

    if (transparent_of(stream)->is_redirected)
        getsockopt(endpoint_fd(stream->client), SOL_IP, SO_ORIGINAL_DST, &wanted,
                   &(socklen_t){sizeof wanted});
    else
        getsockname(endpoint_fd(stream->client), (struct sockaddr *)&wanted, &(socklen_t){sizeof wanted});
    return wanted;
}

/* A pod's resolv.conf names the cluster's resolver, so there any address is ours. */
static bool is_for_the_resolver(const struct transparent *transparent, struct sockaddr_in wanted)
{
    return ntohs(wanted.sin_port) == INSIDE_DNS_PORT &&
           (transparent->is_redirected ||
            wanted.sin_addr.s_addr ==
                inside_address(transparent->names.table.plan->range, INSIDE_RESOLVER_OFFSET).s_addr);
}

static void find_target(struct stream *stream)
{
    static const struct stream_step awaiting = {
        .state = STREAM_FINDING_TARGET, .on_ready = await_first_bytes, .on_timeout = begin_admission};
    struct name_server *names = &transparent_of(stream)->names;
    struct sockaddr_in wanted = destination_of(stream);

    if (is_for_the_resolver(transparent_of(stream), wanted)) {
        name_server_adopt(names, stream);
        return;
    }
    stream_number(stream);
    stream->target.is_transparent = true;
    stream->target.port = ntohs(wanted.sin_port);
    if (!name_table_find(&names->table, wanted.sin_addr, &stream->target.host))
        stream->route.address = address_from_ipv4(&wanted.sin_addr);

    struct target target = target_of(stream);
    const struct service *service = service_find(&stream->proxy->policy->services, &target);
    bool client_speaks_first =
        (service ? service->protocol : service_usual_protocol(target.port)) != PROTOCOL_OTHER;

    if (service && !client_speaks_first) {
        begin_admission(stream);
        return;
    }
    stream_enter(stream, &awaiting);
    stream_set_timeout(stream, client_speaks_first ? USUAL_PORT_WAIT_MS : OTHER_PORT_WAIT_MS);
    await_first_bytes(stream);
}

/* The client expects no word. A name that a grant lets through now leaves the unlisted ones. */
static bool confirm_tunnel(struct stream *stream)
{
    if (stream->verdict.protocol == PROTOCOL_HTTP)
        stream->error_format = ERROR_FORMAT_HTTP;
    if (stream->target.host.length > 0 && !stream->verdict.rule && !stream->verdict.service)
        name_table_address(&transparent_of(stream)->names.table, &stream->target.host, RANK_COVERED);
    return true;
}

bool transparent_start(struct transparent *transparent, struct proxy *proxy, int listener,
                       struct error *error)
{
    static const struct stream_step finding = {.state = STREAM_FINDING_TARGET, .on_ready = find_target};

    transparent->frontend = (struct frontend){.event = "egress",
                                              .is_in_metrics = true,
                                              .numbers_later = true,
                                              .is_silent = true,
                                              .first_step = &finding,
                                              .confirm_tunnel = confirm_tunnel};
    return listener_adopt(&transparent->listener, proxy, listener, &transparent->frontend, error);
}
