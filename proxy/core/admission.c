#include "proxy/core/admission.h"

#include "proxy/core/relay.h"
#include "proxy/log/records.h"

#include <stdio.h>
#include <string.h>

/* The steps stand last to first, each above the one that leads to it. */

static void refuse(struct connection *conn, enum reason reason, const char *detail)
{
    connection_end(conn, refusal_of(reason, detail), NULL);
}

/* False if the connection has ended. */
static bool say_established(struct connection *conn)
{
    struct slice established = slice_of("HTTP/1.1 200 Connection established\r\n\r\n");

    conn->voice = conn->protocol == PROTOCOL_TLS    ? VOICE_TLS
                  : conn->protocol == PROTOCOL_HTTP ? VOICE_HTTP
                                                    : VOICE_NONE;
    if (transport_write(conn->client, established, TRANSPORT_NOW) == (ssize_t)established.length)
        return true;
    refuse(conn, REASON_CLIENT_CLOSED, NULL);
    return false;
}

static void on_recorded(struct audit_waiter *waiter, bool is_written)
{
    struct connection *conn = CONTAINER_OF(waiter, struct connection, audit);

    if (!is_written)
        refuse(conn, REASON_AUDIT_UNAVAILABLE, NULL);
    else if (conn->protocol != PROTOCOL_OTHER || say_established(conn))
        relay_start(conn);
}

void admission_allow(struct connection *conn)
{
    struct audit_log *log = &conn->proxy->log;

    if (!audit_log_is_available(log) || !records_allow(conn)) {
        refuse(conn, REASON_AUDIT_UNAVAILABLE, NULL);
        return;
    }
    connection_enter(conn, CONNECTION_AUDITING);
    conn->audit.on_done = on_recorded;
    audit_log_wait(log, &conn->audit);
}

static void judge_hello(struct connection *conn)
{
    struct client_hello hello;
    struct refusal refusal = client_hello_check(&conn->hello_scan, pool_bytes(&conn->up.inbox), &conn->host,
                                                conn->proxy->policy->ech, &hello);

    conn->has_ech = hello.has_ech;
    if (refusal.reason == REASON_SNI_MISMATCH)
        connection_end(conn, refusal, &(struct evidence){.sni = hello.name});
    else if (refusal.reason)
        connection_end(conn, refusal, NULL);
    else if (hello.is_whole)
        admission_allow(conn);
}

/* Checks Host, and queues our own head in place of the client's. False if the connection was refused. */
static bool stage_request(struct connection *conn, const struct http_request *request)
{
    static char text[HTTP_HEAD_MAX + HTTP_HEAD_GROWTH_MAX];
    struct writer head = WRITER_OVER(text);
    struct evidence evidence = {0};
    struct refusal refusal =
        http_request_check_host(request, connection_host(conn), conn->port, &evidence.http_host);

    if (refusal.reason) {
        connection_end(conn, refusal, &evidence);
        return false;
    }
    http_request_write(request, connection_host(conn), conn->port, &head);
    if (head.failed) {
        refuse(conn, REASON_HEAD_TOO_LARGE, NULL);
        return false;
    }
    if (!flow_replace(&conn->up, conn->head_scan.scanned, writer_result(&head))) {
        refuse(conn, REASON_OVERLOADED, NULL);
        return false;
    }
    flow_open(&conn->up, request->body);
    if (flow_has_ended(&conn->up)) {
        connection_end(conn, relay_flow_fault(&conn->up), NULL);
        return false;
    }
    return true;
}

static void open_tunnel(struct connection *conn)
{
    if (!say_established(conn))
        return;
    connection_enter(conn, conn->protocol == PROTOCOL_TLS ? CONNECTION_READING_HELLO
                                                          : CONNECTION_READING_INNER_HEAD);
    admission_read(conn);
}

static struct refusal check_addresses(struct connection *conn, struct address_list answers,
                                      struct checked_address *checked, struct evidence *evidence)
{
    struct address_rules rules = policy_address_rules(conn->proxy->policy, conn->service);

    if (!interfaces_list(&conn->proxy->interfaces, &rules.own))
        return refusal_of(REASON_OVERLOADED, "the proxy cannot list its own addresses");

    /* One bad address refuses the name, even beside good ones. */
    for (size_t i = 0; i < answers.count; i++) {
        enum address_class kind = address_check(&answers.items[i], &rules, &checked[i]);
        if (kind != ADDRESS_PUBLIC) {
            *evidence =
                (struct evidence){.address = &answers.items[i], .address_class = kind, .answers = answers};
            return refusal_of(REASON_PRIVATE_ADDRESS, address_class_explain(kind));
        }
    }
    return NO_REFUSAL;
}

/* A service with addresses of its own is on the near side of an upstream proxy. */
static bool is_for_upstream(const struct connection *conn)
{
    return conn->proxy->policy->upstream_proxy.port && !(conn->service && conn->service->range_count > 0);
}

struct refusal admission_check_origin(struct connection *conn)
{
    if (!conn->is_chained_by_name)
        return check_addresses(conn, (struct address_list){&conn->address, 1}, &(struct checked_address){0},
                               &(struct evidence){0});
    return is_for_upstream(conn) && conn->proxy->policy->upstream_proxy.connects_by_name
               ? NO_REFUSAL
               : refusal_of(REASON_PRIVATE_ADDRESS,
                            "its address is unknown, and the reloaded policy checks addresses");
}

static void on_dialled(void *owner, const struct dial_outcome *outcome)
{
    struct connection *conn = owner;

    conn->dial = NULL;
    conn->chain = NULL;
    if (outcome->refusal.reason) {
        connection_end(conn, outcome->refusal, NULL);
        return;
    }
    conn->origin = outcome->origin;
    conn->origin->on_ready = connection_on_ready;
    conn->origin->owner = conn;
    conn->address = outcome->address;

    struct refusal refusal = conn->has_outlived_a_policy ? admission_check_origin(conn) : NO_REFUSAL;
    if (refusal.reason)
        connection_end(conn, refusal, NULL);
    else if (conn->is_connect && conn->protocol != PROTOCOL_OTHER)
        open_tunnel(conn);
    else
        admission_allow(conn); /* a `tcp` service has nothing to check, and may speak first */
}

static void dial(struct connection *conn, const struct checked_address *addresses, size_t count)
{
    connection_enter(conn, CONNECTION_DIALLING);
    conn->is_chained = is_for_upstream(conn);
    conn->is_chained_by_name = count == 0;
    if (conn->is_chained)
        conn->chain = chain_new(conn, addresses, count, on_dialled);
    else
        conn->dial = dial_start(&conn->proxy->dialler, addresses, count, conn->port, on_dialled, conn);
    if (conn->chain)
        chain_start(conn->chain);
    else if (!conn->dial)
        refuse(conn, REASON_OVERLOADED, NULL);
}

static void on_resolved(struct resolver_waiter *waiter, struct refusal refusal, struct address_list answers)
{
    struct connection *conn = CONTAINER_OF(waiter, struct connection, lookup);
    struct checked_address checked[DNS_ADDRESSES_MAX];
    struct evidence evidence = {0};

    if (!refusal.reason)
        refusal = check_addresses(conn, answers, checked, &evidence);
    if (refusal.reason)
        connection_end(conn, refusal, &evidence);
    else
        dial(conn, checked, answers.count);
}

/*
 * All the names that only learning lets through share one meter, or each new name would get a new allowance.
 */
bool admission_attach_meter(struct connection *conn)
{
    char subject[sizeof(struct host_text) + 16];

    conn->up.limit = conn->proxy->policy->upload_limit;
    conn->up.meter = NULL;
    if (!conn->up.limit)
        return true;
    if (conn->service)
        snprintf(subject, sizeof subject, "%s:%u", conn->service->host.text, conn->port);
    else
        snprintf(subject, sizeof subject, "%s", conn->rule ? conn->rule->text : conn->request.text);
    conn->up.meter = meters_find(&conn->proxy->meters, subject);
    return conn->up.meter != NULL;
}

void admission_resolve(struct connection *conn, struct allowed_name name)
{
    connection_enter(conn, CONNECTION_RESOLVING);
    conn->lookup.on_done = on_resolved;
    if (!admission_attach_meter(conn))
        refuse(conn, REASON_OVERLOADED, NULL);
    else if (conn->up.meter && conn->up.meter->sent >= conn->up.limit)
        refuse(conn, REASON_UPLOAD_LIMIT, NULL);
    else if (conn->service && conn->service->is_literal)
        on_resolved(&conn->lookup, NO_REFUSAL, (struct address_list){&conn->service->ranges[0].first, 1});
    else if (is_for_upstream(conn) && conn->proxy->policy->upstream_proxy.connects_by_name)
        dial(conn, NULL, 0);
    else
        resolver_resolve(&conn->proxy->resolver, name, &conn->lookup);
}

static void note_verdict(struct connection *conn, struct verdict verdict)
{
    conn->protocol = verdict.protocol;
    conn->rule = verdict.rule;
    conn->service = verdict.service;
    conn->would_deny = verdict.would_deny;
}

void admission_follow(struct connection *conn, struct verdict verdict)
{
    note_verdict(conn, verdict);
    if (approvals_has_a_say(conn, verdict))
        approvals_judge(conn);
    else if (verdict.reason)
        refuse(conn, verdict.reason, NULL);
    else
        admission_resolve(conn, verdict.allowed);
}

static struct verdict decide(const struct connection *conn, const struct http_request *request)
{
    if (!audit_log_is_available(&conn->proxy->log))
        return (struct verdict){.reason = REASON_AUDIT_UNAVAILABLE};
    if (conn->proxy->is_frozen)
        return (struct verdict){.reason = REASON_FROZEN};
    return policy_decide(conn->proxy->policy, &request->target,
                         conn->is_connect ? PROTOCOL_TUNNEL : PROTOCOL_HTTP);
}

static struct evidence note_request(struct connection *conn, const struct http_request *request)
{
    const struct target *target = &request->target;

    memcpy(conn->method, request->method.data, request->method.length);
    conn->host = target->host;
    conn->port = target->port;
    if (target->is_literal)
        return (struct evidence){.literal = target->written};
    return target->host.length == 0 ? (struct evidence){.malformed = target->written} : (struct evidence){0};
}

/* The instance tells the probe that this sidecar is its own. */
static void answer_probe(struct connection *conn)
{
    char text[128];
    struct writer answer = WRITER_OVER(text);

    conn->proxy->awaits_probe = false;
    conn->is_probe = true;
    writer_format(&answer, "HTTP/1.1 204 %s\r\n\r\n", conn->proxy->log.identity.instance.text);
    transport_write(conn->client, writer_result(&answer), TRANSPORT_NOW);
    connection_end(conn, NO_REFUSAL, NULL);
}

static void judge_request(struct connection *conn, const struct http_request *request, struct refusal refusal)
{
    struct evidence evidence = note_request(conn, request);

    if (conn->proxy->awaits_probe && slice_equals(request->path, "*")) {
        answer_probe(conn);
        return;
    }
    if (!refusal.reason && request->form == HTTP_FORM_ORIGIN)
        refusal = refusal_of(REASON_BAD_REQUEST, "this is a proxy, and the request has no http:// URL");
    if (refusal.reason) {
        connection_end(conn, refusal, &evidence);
        return;
    }
    conn->is_connect = request->form == HTTP_FORM_CONNECT;
    struct verdict verdict = decide(conn, request);
    note_verdict(conn, verdict);
    if (verdict.reason && !approvals_has_a_say(conn, verdict)) {
        connection_end(conn, refusal_of(verdict.reason, NULL), &evidence);
        return;
    }
    if (conn->is_connect)
        pool_consume(conn->up.pool, &conn->up.inbox, conn->head_scan.scanned);
    else if (!stage_request(conn, request))
        return;
    conn->head_scan = (struct http_scan){0};
    admission_follow(conn, verdict);
}

static void judge_head(struct connection *conn)
{
    struct http_request request;
    struct slice head;
    struct refusal refusal = http_scan_head(&conn->head_scan, pool_bytes(&conn->up.inbox), &head);

    if (refusal.reason)
        connection_end(conn, refusal, NULL);
    if (head.length == 0)
        return;
    if (conn->published) {
        inbound_judge(conn, head);
        return;
    }
    refusal = http_request_parse(head, &request);
    conn->expectation = request.expectation;
    if (conn->state == CONNECTION_READING_HEAD)
        judge_request(conn, &request, refusal);
    else if (refusal.reason)
        connection_end(conn, refusal, NULL);
    else if (stage_request(conn, &request))
        admission_allow(conn);
}

/* Returns whether there is more to judge. */
static bool gather(struct connection *conn)
{
    enum flow_gathered gathered = flow_gather(&conn->up, HTTP_HEAD_MAX);

    if (gathered == GATHERED_END)
        refuse(conn, REASON_CLIENT_CLOSED, NULL);
    else if (gathered == GATHERED_NO_ROOM)
        refuse(conn, REASON_OVERLOADED, NULL);
    else if (gathered == GATHERED_NOTHING && conn->origin && conn->origin->peer_has_closed)
        refuse(conn, REASON_CONNECT_FAILURE, "the host closed the connection before it was used");
    return gathered == GATHERED_MORE;
}

void admission_read(struct connection *conn)
{
    enum connection_state state = conn->state;

    /* Judging comes first: a client need not wait for the 200, so the inbox may hold it all already. */
    do {
        if (state == CONNECTION_READING_HELLO)
            judge_hello(conn);
        else
            judge_head(conn);
    } while (conn->state == state && gather(conn));
}
