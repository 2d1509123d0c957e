#include "proxy/origin/upstream_dial.h"

#include "http/head.h"
#include "proxy/core/connection.h"

#define TARGETS_MAX 3
#define ANSWER_HEAD_MAX (16 * KIB)

struct chain {
    struct connection *conn;
    dial_callback *on_done;
    struct upstream_proxy upstream; /* a copy, as the policy may be reloaded meanwhile */
    struct address targets[TARGETS_MAX];
    size_t target_count;
    size_t tried;
    struct resolver_waiter lookup;
    struct dial *dial;
    struct transport *transport;
};

void chain_cancel(struct chain *chain)
{
    if (!chain)
        return;
    list_remove(&chain->lookup.link);
    dial_cancel(chain->dial);
    transport_close(chain->transport);
    free(chain);
}

static void finish(struct chain *chain, struct dial_outcome outcome)
{
    dial_callback *on_done = chain->on_done;
    struct connection *conn = chain->conn;

    chain_cancel(chain);
    on_done(conn, &outcome);
}

static void fail(struct chain *chain, const char *detail)
{
    finish(chain, (struct dial_outcome){refusal_of(REASON_UPSTREAM_PROXY_FAILURE, detail)});
}

/* 0 for anything but a status line. */
static uint64_t status_of(struct slice head)
{
    struct slice line = http_head_start_line(head);
    struct slice version = slice_cut(&line, ' ');
    struct slice digits = slice_cut(&line, ' ');
    uint64_t status;

    return http_head_parse_version(version, &(bool){false}) && digits.length == 3 &&
                   slice_to_number(digits, 599, &status)
               ? status
               : 0;
}

static void take_status(struct chain *chain, uint64_t status)
{
    struct transport *transport = chain->transport;

    if (status / 100 == 2) {
        chain->transport = NULL;
        finish(chain, (struct dial_outcome){.origin = transport, .address = chain->targets[chain->tried]});
    } else if (status >= 500 && chain->tried + 1 < chain->target_count) {
        transport_close(transport);
        chain->transport = NULL;
        chain->tried++;
        chain_start(chain);
    } else if (status == 407) {
        fail(chain, chain->upstream.authorization[0] ? "the upstream proxy does not accept the credentials"
                                                     : "the upstream proxy wants credentials");
    } else if (status / 100 == 4) {
        fail(chain, chain->target_count ? "the upstream proxy refuses a CONNECT to this address and port"
                                        : "the upstream proxy refuses a CONNECT to this name and port");
    } else {
        fail(chain, status >= 500 ? "the upstream proxy could not reach the host"
                                  : "the upstream proxy's answer is not one to a CONNECT");
    }
}

/* It only looks until the head is whole, as the bytes after it are the host's. */
static void on_answer(struct transport *transport)
{
    static char bytes[ANSWER_HEAD_MAX];
    struct chain *chain = transport->owner;
    struct http_scan scan = {0};
    struct slice head;
    ssize_t count = transport_read(transport, bytes, sizeof bytes, TRANSPORT_PEEK);

    if (count == TRANSPORT_WAIT)
        return;
    struct refusal refusal =
        http_scan_head(&scan, (struct slice){bytes, count > 0 ? (size_t)count : 0}, &head);
    if (head.length > 0 && transport_read(transport, NULL, scan.scanned, TRANSPORT_DISCARD) == scan.scanned)
        take_status(chain, status_of(head));
    else if (refusal.reason || head.length > 0 || count == sizeof bytes || transport->peer_has_closed)
        take_status(chain, 0);
}

static void on_dialled(void *owner, const struct dial_outcome *outcome)
{
    struct chain *chain = owner;
    union socket_address address = socket_address_of(&chain->targets[chain->tried], chain->conn->port);
    char texts[2][2 * KIB];
    struct writer target = WRITER_OVER(texts[0]);
    struct writer request = WRITER_OVER(texts[1]);

    chain->dial = NULL;
    chain->transport = outcome->origin;
    if (outcome->refusal.reason) {
        fail(chain, NULL);
        return;
    }
    if (chain->target_count > 0)
        writer_format(&target, "%s", socket_address_format(&address).text);
    else
        writer_format(&target, "%s:%u", chain->conn->host.text, chain->conn->port);
    writer_format(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.data, target.data);
    if (chain->upstream.authorization[0])
        writer_format(&request, "Proxy-Authorization: Basic %s\r\n", chain->upstream.authorization);
    writer_text(&request, "\r\n");
    chain->transport->on_ready = on_answer;
    chain->transport->owner = chain;
    if (transport_write(chain->transport, writer_result(&request), TRANSPORT_NOW) == (ssize_t)request.length)
        on_answer(chain->transport);
    else
        fail(chain, NULL);
}

/* The operator has named this proxy, and it is usually on a private address. */
static void on_resolved(struct resolver_waiter *waiter, struct refusal refusal, struct address_list addresses)
{
    struct chain *chain = CONTAINER_OF(waiter, struct chain, lookup);
    struct checked_address trusted[DNS_ADDRESSES_MAX];

    for (size_t i = 0; !refusal.reason && i < addresses.count; i++)
        trusted[i].address = addresses.items[i];
    if (!refusal.reason)
        chain->dial = dial_start(&chain->conn->proxy->dialler, trusted, addresses.count, chain->upstream.port,
                                 on_dialled, chain);
    if (!chain->dial)
        fail(chain, refusal.reason ? "the upstream proxy's name could not be resolved" : NULL);
}

void chain_start(struct chain *chain)
{
    struct target proxy;

    INVARIANT(target_parse(slice_of(chain->upstream.host.text), chain->upstream.port, &proxy).reason ==
              REASON_NONE);
    if (proxy.is_literal)
        on_resolved(&chain->lookup, NO_REFUSAL, (struct address_list){&proxy.address, 1});
    else
        resolver_resolve(&chain->conn->proxy->resolver, (struct allowed_name){&proxy.host}, &chain->lookup);
}

struct chain *chain_new(struct connection *conn, const struct checked_address *addresses, size_t count,
                        dial_callback *on_done)
{
    struct chain *chain = malloc(sizeof *chain);

    if (!chain)
        return NULL;
    *chain =
        (struct chain){conn, on_done, conn->proxy->policy->upstream_proxy, .lookup.on_done = on_resolved};

    /* IPv4 first, since we cannot see whether that proxy has IPv6. */
    for (int wants_ipv4 = 1; wants_ipv4 >= 0; wants_ipv4--) {
        for (size_t i = 0; i < count && chain->target_count < TARGETS_MAX; i++) {
            if (address_is_ipv4(&addresses[i].address) == wants_ipv4)
                chain->targets[chain->target_count++] = addresses[i].address;
        }
    }
    return chain;
}
