#include "proxy/core/admission.h"

#include "proxy/core/relay.h"
#include "proxy/core/route.h"
#include "proxy/inspection/inspection.h"
#include "proxy/inspection/origins.h"

#include <stdio.h>

/* A client's FIN queues behind what it has sent, so with a longer body we could not see that it has left. */
#define WAITING_BODY_MAX (32 * KIB)

/* The steps stand last to first, each above the one that leads to it. */

/* False if the stream has ended. */
static bool confirm_tunnel(struct stream *stream)
{
    if (stream->verdict.protocol == PROTOCOL_TLS)
        stream->error_format = ERROR_FORMAT_TLS;
    else if (stream->verdict.protocol == PROTOCOL_OTHER)
        stream->error_format = ERROR_FORMAT_NONE;
    if (!stream->frontend->confirm_tunnel || stream->frontend->confirm_tunnel(stream))
        return true;
    stream_refuse(stream, REASON_CLIENT_CLOSED);
    return false;
}

static void on_recorded(struct audit_waiter *waiter, bool is_written)
{
    struct stream *stream = CONTAINER_OF(waiter, struct stream, wait.audit);
    bool must_confirm = stream->target.is_tunnel && stream->verdict.protocol == PROTOCOL_OTHER;

    if (!is_written)
        stream_refuse(stream, REASON_AUDIT_UNAVAILABLE);
    else if (stream->verdict.is_inspected)
        inspection_start(stream);
    else if (!must_confirm || confirm_tunnel(stream))
        relay_start(stream);
}

void admission_allow(struct stream *stream)
{
    static const struct stream_step auditing = {.state = STREAM_AUDITING}; /* the log has its own deadline */
    struct audit_log *log = &stream->proxy->log;

    if (!audit_log_is_available(log) || !stream_record_allow(stream)) {
        stream_refuse(stream, REASON_AUDIT_UNAVAILABLE);
        return;
    }
    stream_enter(stream, &auditing);
    stream->wait.audit.on_done = on_recorded;
    audit_log_wait(log, &stream->wait.audit);
}

/* In a pod, a client may call db.shop.svc.cluster.local just db.shop. */
static bool is_short_name(const struct stream *stream, struct slice claimed, struct target *named)
{
    const struct proxy *proxy = stream->proxy;

    return stream->verdict.service && !target_parse(claimed, stream->target.port, named).reason &&
           service_search(&proxy->policy->services, named, proxy->search_domains) == stream->verdict.service;
}

static void check_hello(struct stream *stream)
{
    struct slice bytes = pool_bytes(&stream->up.inbox);
    enum policy_ech ech = stream->proxy->policy->ech;
    struct client_hello hello;
    struct target named;
    struct refusal refusal =
        client_hello_check(&stream->hello_scan, bytes, &stream->target.host, ech, &hello);

    if (refusal.reason == REASON_SNI_MISMATCH && is_short_name(stream, hello.name, &named))
        refusal = client_hello_check(&(struct client_hello_scan){0}, bytes, &named.host, ech, &hello);
    stream->target.has_ech = hello.has_ech;
    if (refusal.reason == REASON_SNI_MISMATCH)
        stream_end(stream, refusal, &(struct evidence){.sni = hello.name});
    else if (refusal.reason)
        stream_end(stream, refusal, NULL);
    else if (hello.is_whole)
        admission_allow(stream);
}

/* Checks Host, and queues our own head in place of the client's. An inspected request stays as it is. */
static struct refusal stage_request(struct stream *stream, const struct http_request *request,
                                    struct evidence *evidence)
{
    const char *host = stream_host(stream);
    struct refusal refusal =
        http_request_check_host(request, host, stream->target.port, PORT_HTTP, &evidence->http_host);
    struct target named;

    if (refusal.reason == REASON_HOST_MISMATCH && is_short_name(stream, evidence->http_host, &named))
        refusal = http_request_check_host(request, named.host.text, stream->target.port, PORT_HTTP,
                                          &evidence->http_host);
    if (refusal.reason || stream->verdict.is_inspected)
        return refusal;
    return relay_stage_request(stream, request, host, stream->target.port);
}

static void check_inner_head(struct stream *stream)
{
    struct http_request request;
    struct evidence evidence = {0};
    struct slice head = stream_take_head(stream);

    if (head.length == 0)
        return;
    struct refusal refusal = http_request_parse(head, &request);
    stream->target.expectation = request.expectation;
    if (!refusal.reason)
        refusal = stage_request(stream, &request, &evidence);
    if (refusal.reason)
        stream_end(stream, refusal, &evidence);
    else
        admission_allow(stream);
}

static void open_tunnel(struct stream *stream)
{
    static const struct stream_step reading_hello = {.state = STREAM_CHECKING_START, .on_input = check_hello};
    static const struct stream_step reading_head = {.state = STREAM_CHECKING_START,
                                                    .on_input = check_inner_head};

    if (!confirm_tunnel(stream))
        return;
    stream_enter(stream, stream->verdict.protocol == PROTOCOL_TLS ? &reading_hello : &reading_head);
    stream_advance(stream);
}

static void on_dialled(void *owner, const struct dial_outcome *outcome)
{
    struct stream *stream = owner;

    stream->dial = NULL;
    stream->upstream_dial = NULL;
    if (outcome->refusal.reason) {
        stream_end(stream, outcome->refusal, NULL);
        return;
    }
    stream_attach_origin(stream, outcome->transport);
    stream->route.has_address = outcome->has_address;
    stream->route.address = outcome->address;

    struct refusal refusal =
        stream->verdict.is_from_reload ? route_check_again(stream, &(struct checked_address){0}) : NO_REFUSAL;
    if (refusal.reason)
        stream_end(stream, refusal, NULL);
    else if (stream->target.is_tunnel && stream->verdict.protocol != PROTOCOL_OTHER)
        open_tunnel(stream);
    else
        admission_allow(stream); /* a `tcp` service has nothing to check, and may speak first */
}

static void on_dial_timeout(struct stream *stream)
{
    const char *detail = stream->upstream_dial ? "the upstream proxy did not connect in time" : NULL;

    stream_end(stream, refusal_of(REASON_ORIGIN_TIMEOUT, detail), NULL);
}

/* It shares the deadline of resolving. With no addresses, the upstream proxy resolves the name. */
static void dial(struct stream *stream, const struct checked_address *addresses, size_t count)
{
    static const struct stream_step dialling = {
        .state = STREAM_DIALLING, .on_ready = stream_end_if_client_failed, .on_timeout = on_dial_timeout};
    struct proxy *proxy = stream->proxy;
    uint16_t port = stream->target.port;

    stream_enter(stream, &dialling);
    stream->route.uses_upstream = route_is_for_upstream(stream);
    if (stream->verdict.is_inspected && origins_find_open(stream, addresses, count)) {
        open_tunnel(stream);
        return;
    }
    if (stream->route.uses_upstream)
        stream->upstream_dial =
            upstream_dial_new(proxy, &stream->target.host, addresses, count, port, on_dialled, stream);
    else
        stream->dial = dial_start(&proxy->dialler, addresses, count, port, on_dialled, stream);
    if (stream->upstream_dial)
        upstream_dial_start(stream->upstream_dial);
    else if (!stream->dial)
        stream_refuse(stream, REASON_OVERLOADED);
}

static void on_resolved(struct resolver_waiter *waiter, struct refusal refusal, struct address_list answers)
{
    struct stream *stream = CONTAINER_OF(waiter, struct stream, wait.lookup);
    struct checked_address checked[DNS_ADDRESSES_MAX];
    struct evidence evidence = {0};

    if (!refusal.reason)
        refusal = route_check_addresses(stream, answers, checked, &evidence);
    if (refusal.reason)
        stream_end(stream, refusal, &evidence);
    else
        dial(stream, checked, answers.count);
}

/* The names that only learning allows share one meter, or each new name would get a new allowance. */
bool admission_attach_meter(struct stream *stream)
{
    char subject[sizeof(struct host_text) + 16];

    const struct policy *policy = stream->proxy->policy;
    const struct request_entry *entry = request_rules_find(&policy->requests, &stream->target.host);
    bool has_own_limit = entry && entry->upload_limit;

    stream->up.limit = has_own_limit ? entry->upload_limit : policy->upload_limit;
    stream->up.meter = NULL;
    if (!stream->up.limit)
        return true;
    if (has_own_limit)
        snprintf(subject, sizeof subject, "requests %s", entry->host->text);
    else if (stream->verdict.service || stream->target.host_port)
        snprintf(subject, sizeof subject, "%s:%u", stream_host(stream), stream->target.port);
    else
        snprintf(subject, sizeof subject, "%s",
                 stream->verdict.rule ? stream->verdict.rule->text : stream->verdict.request.text);
    stream->up.meter = meters_find(&stream->proxy->meters, subject);
    return stream->up.meter != NULL;
}

/* False if it has ended the stream. */
static bool check_allowance(struct stream *stream)
{
    if (!admission_attach_meter(stream))
        stream_refuse(stream, REASON_OVERLOADED);
    else if (stream->up.meter && stream->up.meter->sent >= stream->up.limit)
        stream_refuse(stream, REASON_UPLOAD_LIMIT);
    else
        return true;
    return false;
}

static void resolve(struct stream *stream, struct allowed_name name)
{
    static const struct stream_step resolving = {
        .state = STREAM_RESOLVING,
        .on_ready = stream_end_if_client_failed,
        .timeout = {REASON_DNS_FAILURE, "the DNS server did not answer"}};
    const struct service *service = stream->verdict.service;

    stream_enter(stream, &resolving);
    stream_set_timeout(stream, 1000 * (uint64_t)stream->proxy->policy->limits.connect_timeout);
    stream->wait.lookup.on_done = on_resolved;
    if (!check_allowance(stream))
        return;
    if (service && service->is_literal)
        on_resolved(&stream->wait.lookup, NO_REFUSAL, (struct address_list){&service->ranges[0].first, 1});
    else if (route_upstream_resolves(stream))
        dial(stream, NULL, 0);
    else
        resolver_resolve(&stream->proxy->resolver, name, &stream->wait.lookup);
}

/* A card must not say that a client waits when it may have gone. */
static void end_if_client_closed(struct stream *stream)
{
    if (stream->client->peer_has_closed || stream->client->has_failed)
        stream_refuse(stream, REASON_NOT_ALLOWED);
}

static void ask_person(struct approval_waiter *waiter)
{
    static const struct stream_step waiting = {
        .state = STREAM_WAITING, .on_ready = end_if_client_closed, .timeout = {REASON_NOT_ALLOWED}};
    struct stream *stream = CONTAINER_OF(waiter, struct stream, wait.approval);
    struct approvals *approvals = &stream->proxy->approvals;
    bool has_short_body =
        stream->up.body.framing == HTTP_BY_LENGTH && stream->up.body.length <= WAITING_BODY_MAX;
    struct approval_answer answer =
        approvals_ask(approvals, waiter, stream->target.is_tunnel || has_short_body);

    stream->verdict.request = answer.request;
    if (answer.must_wait) {
        stream_enter(stream, &waiting);
        stream_set_timeout(stream, approvals_timeout_ms(approvals));
        end_if_client_closed(stream);
    } else if (answer.refusal.reason) {
        stream_end(stream, answer.refusal, NULL);
    } else {
        stream->verdict.grant = answer.grant;
        resolve(stream, answer.allowed);
    }
}

static bool needs_person(const struct stream *stream, struct verdict verdict)
{
    return approvals_must_decide(&stream->proxy->approvals, &stream->target.host, stream->target.port,
                                 verdict);
}

static void note_verdict(struct stream *stream, struct verdict verdict)
{
    stream->verdict.protocol = verdict.protocol;
    stream->verdict.rule = verdict.rule;
    stream->verdict.service = verdict.service;
    stream->verdict.would_deny = verdict.would_deny;
    stream->verdict.is_inspected |= verdict.is_inspected;
}

void admission_follow(struct stream *stream, struct verdict verdict)
{
    note_verdict(stream, verdict);
    if (needs_person(stream, verdict)) {
        stream->wait.approval = (struct approval_waiter){
            .host = &stream->target.host, .port = stream->target.port, .on_change = ask_person};
        ask_person(&stream->wait.approval);
    } else if (verdict.reason) {
        stream_refuse(stream, verdict.reason);
    } else {
        resolve(stream, verdict.allowed);
    }
}

/* What refuses every stream now, whatever the policy says; or REASON_NONE. */
static enum reason standing_reason(const struct proxy *proxy)
{
    if (!audit_log_is_available(&proxy->log))
        return REASON_AUDIT_UNAVAILABLE;
    return proxy->is_frozen ? REASON_FROZEN : REASON_NONE;
}

static struct verdict decide(const struct proxy *proxy, const struct target *target, bool is_tunnel)
{
    if (standing_reason(proxy))
        return (struct verdict){.reason = standing_reason(proxy)};
    return policy_decide(proxy->policy, target, is_tunnel ? PROTOCOL_TUNNEL : PROTOCOL_HTTP);
}

bool admission_begin_host_port(struct stream *stream, uint16_t inside)
{
    struct verdict verdict = policy_decide_host_port(stream->proxy->policy, inside);
    enum reason reason = standing_reason(stream->proxy);

    INVARIANT(hostname_parse(slice_of("localhost"), &stream->target.host) == HOSTNAME_VALID);
    stream->target.host_port = inside;
    stream->target.is_tunnel = true;
    note_verdict(stream, verdict);
    if (reason || verdict.reason) {
        stream_end(
            stream,
            refusal_of(reason ? reason : verdict.reason, !reason && verdict.reason == REASON_PORT_NOT_ALLOWED
                                                             ? "a reload has taken this host port away"
                                                             : NULL),
            NULL);
        return false;
    }
    list_append(&stream->proxy->streams, &stream->in_proxy);
    return check_allowance(stream);
}

static struct target with_full_name(const struct proxy *proxy, struct target target)
{
    const struct service *service = service_search(&proxy->policy->services, &target, proxy->search_domains);

    if (service)
        INVARIANT(hostname_parse(slice_of(service->host.text), &target.host) == HOSTNAME_VALID);
    return target;
}

void admission_begin(struct stream *stream, const struct target *named, const struct http_request *request)
{
    struct target target = with_full_name(stream->proxy, *named);
    struct evidence evidence = stream_set_target(stream, &target);

    stream->target.is_tunnel = request == NULL;
    struct verdict verdict = decide(stream->proxy, &target, stream->target.is_tunnel);
    note_verdict(stream, verdict);
    if (verdict.reason && !needs_person(stream, verdict)) {
        stream_end(stream, refusal_of(verdict.reason, NULL), &evidence);
        return;
    }
    if (request) {
        evidence = (struct evidence){0};
        struct refusal refusal = stage_request(stream, request, &evidence);
        if (refusal.reason) {
            stream_end(stream, refusal, &evidence);
            return;
        }
    } else {
        pool_consume(stream->up.pool, &stream->up.inbox, stream->head_scan.scanned);
    }
    stream->head_scan = (struct http_scan){0};
    list_append(&stream->proxy->streams, &stream->in_proxy);
    admission_follow(stream, verdict);
}

void admission_revoke(struct approvals *approvals, const struct request_id *grant)
{
    struct link *streams = &CONTAINER_OF(approvals, struct proxy, approvals)->streams;

    for (struct link *link = streams->next; link != streams;) {
        struct stream *stream = CONTAINER_OF(link, struct stream, in_proxy);
        struct stream_verdict *verdict = &stream->verdict;

        link = link->next;
        if (stream->step->on_revoked)
            stream->step->on_revoked(stream, grant);
        if (verdict->grant == DECISION_NONE || (grant && !request_id_equals(&verdict->request, grant)))
            continue;
        verdict->grant = DECISION_NONE;
        if (!verdict->rule && !verdict->service) /* a reload may have brought one */
            stream_cut(stream, refusal_of(REASON_REVOKED, NULL));
    }
}
