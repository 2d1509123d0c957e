#include "proxy/origin/upstream_dial.h"

#include "http/head.h"
#include "http/scan.h"

#define TARGETS_MAX 3
#define ANSWER_HEAD_MAX (16 * KIB)

struct upstream_dial {
    struct proxy *proxy;
    const struct hostname *host;
    uint16_t port;
    dial_callback *on_done;
    void *owner;
    struct upstream_proxy upstream; /* a copy, as the policy may be reloaded meanwhile */
    struct address targets[TARGETS_MAX];
    size_t target_count;
    size_t tried;
    struct resolver_waiter lookup;
    struct dial *dial;
    struct transport *transport;
};

void upstream_dial_cancel(struct upstream_dial *tunnel)
{
    if (!tunnel)
        return;
    list_remove(&tunnel->lookup.link);
    dial_cancel(tunnel->dial);
    transport_close(tunnel->transport);
    free(tunnel);
}

static void finish(struct upstream_dial *tunnel, struct dial_outcome outcome)
{
    dial_callback *on_done = tunnel->on_done;
    void *owner = tunnel->owner;

    upstream_dial_cancel(tunnel);
    on_done(owner, &outcome);
}

static void fail(struct upstream_dial *tunnel, const char *detail)
{
    finish(tunnel, (struct dial_outcome){.refusal = refusal_of(REASON_UPSTREAM_PROXY_FAILURE, detail)});
}

/* 0 for anything but a status line. */
static uint64_t status_of(struct slice head)
{
    struct slice line = http_head_start_line(head);
    struct slice version = slice_cut(&line, ' ');
    struct slice digits = slice_cut(&line, ' ');
    uint64_t status;

    if (!http_head_parse_version(version, &(bool){false}) || digits.length != 3)
        return 0;
    return slice_to_number(digits, 599, &status) ? status : 0;
}

static void take_status(struct upstream_dial *tunnel, uint64_t status)
{
    struct transport *transport = tunnel->transport;

    if (status / 100 == 2) {
        tunnel->transport = NULL;
        finish(tunnel, (struct dial_outcome){.transport = transport,
                                             .has_address = tunnel->target_count > 0,
                                             .address = tunnel->targets[tunnel->tried]});
    } else if (status >= 500 && tunnel->tried + 1 < tunnel->target_count) {
        transport_close(transport);
        tunnel->transport = NULL;
        tunnel->tried++;
        upstream_dial_start(tunnel);
    } else if (status == 407) {
        fail(tunnel, tunnel->upstream.authorization[0] ? "the upstream proxy does not accept the credentials"
                                                       : "the upstream proxy wants credentials");
    } else if (status / 100 == 4) {
        fail(tunnel, tunnel->target_count ? "the upstream proxy refuses a CONNECT to this address and port"
                                          : "the upstream proxy refuses a CONNECT to this name and port");
    } else {
        fail(tunnel, status >= 500 ? "the upstream proxy could not reach the host"
                                   : "the upstream proxy's answer is not one to a CONNECT");
    }
}

/* It only peeks until the head is whole, as the bytes after it are the origin's. */
static void on_answer(struct transport *transport)
{
    static char bytes[ANSWER_HEAD_MAX];
    struct upstream_dial *tunnel = transport->owner;
    struct http_scan scan = {0};
    struct slice head;
    ssize_t count = transport_read(transport, bytes, sizeof bytes, TRANSPORT_PEEK);

    if (count == TRANSPORT_WAIT)
        return;
    struct refusal refusal =
        http_scan_head(&scan, (struct slice){bytes, count > 0 ? (size_t)count : 0}, &head);
    if (head.length > 0 && transport_read(transport, NULL, scan.scanned, TRANSPORT_DISCARD) == scan.scanned)
        take_status(tunnel, status_of(head));
    else if (refusal.reason || head.length > 0 || count == sizeof bytes || transport->peer_has_closed)
        take_status(tunnel, 0);
}

static void on_dialled(void *owner, const struct dial_outcome *outcome)
{
    struct upstream_dial *tunnel = owner;
    union socket_address address = socket_address_of(&tunnel->targets[tunnel->tried], tunnel->port);
    char texts[2][2 * KIB];
    struct writer target = WRITER_OVER(texts[0]);
    struct writer request = WRITER_OVER(texts[1]);

    tunnel->dial = NULL;
    tunnel->transport = outcome->transport;
    if (outcome->refusal.reason) {
        fail(tunnel, NULL);
        return;
    }
    if (tunnel->target_count > 0)
        writer_format(&target, "%s", socket_address_format(&address).text);
    else
        writer_format(&target, "%s:%u", tunnel->host->text, tunnel->port);
    writer_format(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.data, target.data);
    if (tunnel->upstream.authorization[0])
        writer_format(&request, "Proxy-Authorization: Basic %s\r\n", tunnel->upstream.authorization);
    writer_text(&request, "\r\n");
    tunnel->transport->on_ready = on_answer;
    tunnel->transport->owner = tunnel;
    if (transport_write(tunnel->transport, writer_result(&request), TRANSPORT_NOW) == (ssize_t)request.length)
        on_answer(tunnel->transport);
    else
        fail(tunnel, NULL);
}

static void on_resolved(struct resolver_waiter *waiter, struct refusal refusal, struct address_list addresses)
{
    struct upstream_dial *tunnel = CONTAINER_OF(waiter, struct upstream_dial, lookup);
    struct checked_address trusted[DNS_ADDRESSES_MAX];

    for (size_t i = 0; !refusal.reason && i < addresses.count; i++)
        trusted[i] = address_trust_configured(&addresses.items[i]);
    if (!refusal.reason)
        tunnel->dial = dial_start(&tunnel->proxy->dialler, trusted, addresses.count, tunnel->upstream.port,
                                  on_dialled, tunnel);
    if (!tunnel->dial)
        fail(tunnel, refusal.reason ? "the upstream proxy's name could not be resolved" : NULL);
}

void upstream_dial_start(struct upstream_dial *tunnel)
{
    struct target parent;

    INVARIANT(target_parse(slice_of(tunnel->upstream.host.text), tunnel->upstream.port, &parent).reason ==
              REASON_NONE);
    if (parent.is_literal)
        on_resolved(&tunnel->lookup, NO_REFUSAL, (struct address_list){&parent.address, 1});
    else
        resolver_resolve_configured(&tunnel->proxy->resolver, &parent.host, &tunnel->lookup);
}

static void add_targets(struct upstream_dial *tunnel, const struct checked_address *addresses, size_t count,
                        bool ipv4)
{
    for (size_t i = 0; i < count && tunnel->target_count < TARGETS_MAX; i++) {
        if (address_is_ipv4(&addresses[i].address) == ipv4)
            tunnel->targets[tunnel->target_count++] = addresses[i].address;
    }
}

struct upstream_dial *upstream_dial_new(struct proxy *proxy, const struct hostname *host,
                                        const struct checked_address *addresses, size_t count, uint16_t port,
                                        dial_callback *on_done, void *owner)
{
    struct upstream_dial *tunnel = malloc(sizeof *tunnel);

    if (!tunnel)
        return NULL;
    *tunnel = (struct upstream_dial){
        .proxy = proxy,
        .host = host,
        .port = port,
        .on_done = on_done,
        .owner = owner,
        .upstream = proxy->policy->upstream_proxy,
        .lookup.on_done = on_resolved,
    };

    /* IPv4 first, since we cannot see whether that proxy has IPv6. */
    add_targets(tunnel, addresses, count, true);
    add_targets(tunnel, addresses, count, false);
    return tunnel;
}
