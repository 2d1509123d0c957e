#include "proxy/log/metrics.h"

#include "net/tcp_listen.h"
#include "proxy/core/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define ANSWER_SIZE (12 * KIB)

static void describe(struct writer *page, const char *name, const char *type, const char *help)
{
    writer_format(page, "# HELP postern_%s %s\n# TYPE postern_%s %s\n", name, help, name, type);
}

static void add(struct writer *page, const char *name, const char *type, const char *help, uint64_t value)
{
    describe(page, name, type, help);
    writer_format(page, "postern_%s %llu\n", name, (unsigned long long)value);
}

static void write_traffic(const struct proxy *proxy, struct writer *page)
{
    struct counts counts = proxy->counts;

    for (const struct link *link = proxy->streams.next; link != &proxy->streams; link = link->next) {
        const struct stream *stream = CONTAINER_OF(unconst(link), struct stream, in_proxy);
        counts.bytes_up += stream->up.bytes_written;
        counts.bytes_down += stream->down.bytes_written;
    }
    add(page, "allowed_total", "counter", "Connections that were let through.",
        counts.by_reason[REASON_NONE]);
    add(page, "would_deny_total", "counter", "Of those, the ones that only learning let through.",
        counts.would_deny);
    describe(page, "denied_total", "counter", "Connections that were refused or failed.");
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        writer_format(page, "postern_denied_total{reason=\"%s\"} %llu\n", reason_facts(reason)->word,
                      (unsigned long long)counts.by_reason[reason]);
    add(page, "sent_bytes_total", "counter", "Bytes from the sandbox to hosts.", counts.bytes_up);
    add(page, "received_bytes_total", "counter", "Bytes from hosts to the sandbox.", counts.bytes_down);
}

static void write_requests(const struct counts *counts, struct writer *page)
{
    add(page, "requests_allowed_total", "counter", "Inspected requests that were sent, and have ended.",
        counts->requests_by_reason[REASON_NONE]);
    add(page, "requests_with_secret_total", "counter", "Of those, the ones that got a secret.",
        counts->requests_with_secret);
    add(page, "requests_would_deny_total", "counter", "Of those, the ones that only learning let through.",
        counts->requests_would_deny);
    describe(page, "requests_denied_total", "counter",
             "Inspected requests that were refused, or failed before they were sent.");
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        writer_format(page, "postern_requests_denied_total{reason=\"%s\"} %llu\n", reason_facts(reason)->word,
                      (unsigned long long)counts->requests_by_reason[reason]);
}

static void write_metrics(const struct proxy *proxy, struct writer *page)
{
    write_traffic(proxy, page);
    write_requests(&proxy->counts, page);
    add(page, "open_connections", "gauge", "Connections that are open now.", proxy->active.count);
    add(page, "connection_limit", "gauge", "How many may be open.", proxy->active.limit);
    add(page, "buffer_bytes", "gauge", "Memory that counts against limits.memory_mib.",
        pool_in_use(&proxy->pool));
    add(page, "undecided_requests", "gauge", "Names that wait for a person.",
        grant_table_count_undecided(&proxy->approvals.grants));
    add(page, "audit_available", "gauge", "1 while the audit log can be written.",
        audit_log_is_available(&proxy->log));
    add(page, "enforcing", "gauge", "0 while the policy is learning.", proxy->policy->enforces);
    add(page, "reloads_total", "counter", "Reloads that took effect.", proxy->counts.reloads);
    add(page, "failed_reloads_total", "counter", "Reloads that left the old policy in force.",
        proxy->counts.failed_reloads);
    describe(page, "build_info", "gauge", "The sidecar's version.");
    writer_text(page, "postern_build_info{version=\"" POSTERN_VERSION "\"} 1\n");
}

/* Returns the status. */
static const char *write_page(const struct proxy *proxy, struct slice path, struct writer *page)
{
    bool is_healthy = audit_log_is_available(&proxy->log);

    if (slice_equals(path, "/metrics")) {
        write_metrics(proxy, page);
        return "200 OK";
    }
    if (slice_equals(path, "/healthz")) {
        writer_text(page, is_healthy ? "ok\n" : "the audit log cannot be written\n");
        return is_healthy ? "200 OK" : "503 Service Unavailable";
    }
    writer_text(page, "There are /metrics and /healthz.\n");
    return "404 Not Found";
}

/* The answer fits a fresh socket's buffer. */
static void answer(const struct proxy *proxy, struct transport *client, struct slice line)
{
    char texts[2][ANSWER_SIZE];
    struct writer page = WRITER_OVER(texts[0]);
    struct writer whole = WRITER_OVER(texts[1]);
    bool omits_body = slice_equals(slice_cut(&line, ' '), "HEAD");
    const char *status = write_page(proxy, slice_first(line, slice_span_until(line, "? ")), &page);

    writer_format(&whole,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: "
                  "%zu\r\nConnection: close\r\n\r\n",
                  status, page.length);
    if (!omits_body)
        writer_slice(&whole, writer_result(&page));
    transport_write(client, writer_result(&whole), TRANSPORT_NOW);
}

static void on_client(struct transport *client)
{
    struct metrics *metrics = client->owner;
    char bytes[ANSWER_SIZE];
    struct slice head;
    ssize_t count = transport_read(client, bytes, sizeof bytes, TRANSPORT_PEEK);
    struct refusal refusal =
        http_scan_head(&(struct http_scan){0}, (struct slice){bytes, count > 0 ? (size_t)count : 0}, &head);

    if (head.length == 0 && !refusal.reason && count != sizeof bytes && !client->peer_has_closed)
        return;
    transport_read(client, NULL, sizeof bytes, TRANSPORT_DISCARD); /* or the close would be a reset */
    if (head.length > 0)
        answer(metrics->proxy, client, http_head_start_line(head));
    for (size_t i = 0; i < COUNT_OF(metrics->clients); i++) {
        if (metrics->clients[i] == client)
            metrics->clients[i] = NULL;
    }
    transport_close(client);
}

/* One for each turn of the loop, so that the last ones are read before they are replaced. */
static void on_listener(struct transport *listener)
{
    struct metrics *metrics = listener->owner;
    int fd = accept4(endpoint_fd(listener), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    if (fd < 0)
        return;
    struct transport **place = &metrics->clients[metrics->accepted++ % COUNT_OF(metrics->clients)];
    transport_close(*place);
    *place = endpoint_open(&metrics->proxy->poller, fd, on_client, metrics);
    transport_yield(listener);
}

bool metrics_start(struct metrics *metrics, struct proxy *proxy, const union socket_address *address,
                   struct error *error)
{
    int fd = tcp_listen_bind(address);

    metrics->proxy = proxy;
    if (fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &metrics->address.any, &(socklen_t){sizeof metrics->address}) == 0)
        metrics->listener = endpoint_open(&proxy->poller, fd, on_listener, metrics);
    return metrics->listener || error_add(error, "cannot serve the metrics on %s: %s",
                                          socket_address_format(address).text, strerror(errno));
}

void metrics_stop(struct metrics *metrics)
{
    transport_close(metrics->listener);
    for (size_t i = 0; i < COUNT_OF(metrics->clients); i++)
        transport_close(metrics->clients[i]);
    *metrics = (struct metrics){0};
}
