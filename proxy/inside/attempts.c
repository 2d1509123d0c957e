#include "proxy/inside/attempts.h"

#include "base/reader.h"
#include "proxy/log/records.h"
#include "system/inside_link.h"

#include <errno.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#define PACKETS_PER_TURN 64
#define QUIET_MS 1000

enum {
    IPV4_DESTINATION = 16,
    IPV4_FIXED_SIZE = 20,
};

/* A client that waits for its own server to start tries again and again. */
static void note_loopback(struct attempts *attempts, uint16_t port)
{
    uint64_t now = uv_now(&attempts->proxy->loop);
    size_t oldest = 0;

    for (size_t i = 0; i < COUNT_OF(attempts->recent); i++) {
        if (attempts->recent[i].port == port && now < attempts->recent[i].quiet_until)
            return;
        if (attempts->recent[i].quiet_until < attempts->recent[oldest].quiet_until)
            oldest = i;
    }
    if (!attempts->reports_loopback || now < attempts->recent[oldest].quiet_until)
        return;
    attempts->recent[oldest].port = port;
    attempts->recent[oldest].quiet_until = now + QUIET_MS;
    records_loopback_refused(&attempts->proxy->log, port);
}

static void note_real_address(struct proxy *proxy, const struct address *address, uint16_t port)
{
    struct address_text text = address_format(address);
    struct target target = {.is_literal = true, .has_address = true, .address = *address, .port = port};
    struct records_subject subject = {
        .event = "egress",
        .connection_id = ++proxy->accepted,
        .host = slice_of(text.text),
        .target = &(struct stream_target){.port = port, .is_transparent = true},
        .verdict = &(struct stream_verdict){.service = service_find(&proxy->policy->services, &target)},
        .route = &(struct stream_route){0},
    };
    const char *detail =
        subject.verdict->service
            ? "a reload has added this service, so until a restart only the proxy's clients reach it"
            : "the client connected straight to an IP address";

    struct address_rules rules = policy_address_rules(proxy->policy, NULL);
    struct refusal refusal = refusal_of(REASON_IP_LITERAL, detail);
    struct evidence evidence = {0};

    if (address_check(address, &rules, &(struct checked_address){0}) == ADDRESS_DENIED) {
        refusal = refusal_of(REASON_PRIVATE_ADDRESS, address_class_explain(ADDRESS_DENIED));
        evidence = (struct evidence){.address = address, .address_class = ADDRESS_DENIED};
    }
    records_deny(&proxy->log, subject, refusal, &evidence);
    proxy->counts.by_reason[refusal.reason]++;
}

/* What is logged for loopback is the kernel's reset, so the closed port is its source. */
static void read_packet(struct attempts *attempts, struct slice bytes)
{
    struct reader packet = reader_of(bytes);
    struct slice header = reader_take(&packet, bytes.length > 0 ? 4 * (size_t)(bytes.data[0] & 0xf) : 0).rest;
    uint16_t source_port = reader_u16(&packet);
    uint16_t destination_port = reader_u16(&packet);

    if (packet.failed || header.length < IPV4_FIXED_SIZE)
        return;
    struct address destination = address_from_ipv4(header.data + IPV4_DESTINATION);

    if (header.data[IPV4_DESTINATION] == IN_LOOPBACKNET)
        note_loopback(attempts, source_port);
    else if (strcmp(address_format(&destination).text, INSIDE_PROBE_ADDRESS) != 0)
        note_real_address(attempts->proxy, &destination, destination_port);
}

/* With a threshold of one, a datagram is one message. */
void attempts_read(struct attempts *attempts, struct slice datagram)
{
    struct slice rest = slice_after(datagram, NLMSG_SPACE(sizeof(struct nfgenmsg)));
    struct nlattr attribute;

    while (rest.length >= sizeof attribute) {
        memcpy(&attribute, rest.data, sizeof attribute);
        if (attribute.nla_len < sizeof attribute)
            return;
        if (attribute.nla_type == NFULA_PAYLOAD) {
            read_packet(attempts, slice_after(slice_first(rest, attribute.nla_len), sizeof attribute));
            return;
        }
        rest = slice_after(rest, NLMSG_ALIGN((size_t)attribute.nla_len));
    }
}

/* In a flood the kernel drops some, and says ENOBUFS once. */
static void on_packets(struct transport *kernel_log)
{
    char bytes[KIB];

    for (int i = 0; i < PACKETS_PER_TURN; i++) {
        ssize_t size = recv(endpoint_fd(kernel_log), bytes, sizeof bytes, MSG_DONTWAIT);

        if (size < 0 && errno != ENOBUFS)
            return;
        if (size > 0)
            attempts_read(kernel_log->owner, (struct slice){bytes, (size_t)size});
    }
    transport_yield(kernel_log);
}

bool attempts_start(struct attempts *attempts, struct proxy *proxy, int fd)
{
    attempts->proxy = proxy;
    attempts->kernel_log = endpoint_open(&proxy->poller, fd, on_packets, attempts);
    return attempts->kernel_log != NULL;
}
