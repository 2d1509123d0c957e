#include "sandbox/summary.h"

#include "base/string_list.h"
#include "policy/reason.h"
#include "policy/service.h"
#include "program/message.h"

#include <stdio.h>
#include <string.h>

#define ROWS_MAX 10

struct row {
    json_t *first;
    unsigned long count;
};

struct summary {
    const char *instance;
    struct row rows[ROWS_MAX];
    size_t row_count;
    unsigned long total;
    unsigned long unwritten; /* among the total */
    unsigned long learned;
};

static bool is_same_case(const json_t *one, const json_t *other)
{
    return strcmp(json_text(one, "host"), json_text(other, "host")) == 0 &&
           strcmp(json_text(one, "reason"), json_text(other, "reason")) == 0 &&
           json_number_at(one, "port") == json_number_at(other, "port");
}

static enum reason reason_of(const json_t *entry)
{
    return reason_named(slice_of(json_text(entry, "reason")));
}

static bool is_cut_by_policy(const json_t *entry)
{
    return strcmp(json_text(entry, "event"), "close") == 0 && reason_of(entry) &&
           reason_facts(reason_of(entry))->status == 403;
}

/* A client that opens a connection and thinks better of it has not been refused anything. */
static void count(struct summary *summary, json_t *entry)
{
    size_t i = 0;

    if (strcmp(json_text(entry, "instance"), summary->instance) != 0)
        return;
    if (strcmp(json_text(entry, "event"), "gap") == 0) {
        summary->total += (unsigned long)json_number_at(entry, "lost");
        summary->unwritten += (unsigned long)json_number_at(entry, "lost");
    }
    if (!(strcmp(json_text(entry, "event"), "egress") == 0 || is_cut_by_policy(entry)) ||
        reason_of(entry) == REASON_CLIENT_CLOSED || reason_of(entry) == REASON_SHUTTING_DOWN)
        return;
    summary->total++;
    while (i < summary->row_count && !is_same_case(summary->rows[i].first, entry))
        i++;
    if (i == ROWS_MAX)
        return;
    if (i == summary->row_count)
        summary->rows[summary->row_count++].first = json_incref(entry);
    summary->rows[i].count++;
}

/* The flag is parsed first: its parts are the sandbox's choice, and it is meant to be pasted into a shell. */
static const char *service_flag(const json_t *entry)
{
    const char *addresses = json_text(entry, json_text(entry, "answers")[0] ? "answers" : "address");
    const char *flag = arena_format("%s:%lld%s%s", json_text(entry, "host"), json_number_at(entry, "port"),
                                    addresses[0] ? "=" : "", addresses);
    struct problems *problems = arena_alloc(sizeof *problems);
    struct services services = {0};

    service_add_flag(&services, slice_of(flag), problems);
    flag = problems->count ? NULL : arena_format("%s", service_format(&services.items[0]).text);
    free(services.items);
    if (!flag)
        return NULL;
    flag = strstr(flag, "://") + strlen("://");
    return arena_format(strchr(flag, '[') ? "--service '%s'" : "--service %s", flag);
}

/* Requests and grants end with their sandbox, so they are of use only while it lasts. */
static const char *explain(const json_t *entry, bool lasts)
{
    enum reason reason = reason_of(entry);
    struct hostname name;

    if (!reason)
        return "see the log";
    const char *cause =
        json_text(entry, "detail")[0] ? json_text(entry, "detail") : reason_facts(reason)->cause;
    bool is_name = hostname_parse(slice_of(json_text(entry, "host")), &name) == HOSTNAME_VALID;

    if (reason == REASON_NOT_ALLOWED && lasts && json_text(entry, "request_id")[0])
        return arena_format("to allow it: postern approve %.8s", json_text(entry, "request_id"));
    if (reason == REASON_DENIED_BY_USER && lasts)
        return arena_format("to be asked again: postern revoke %s %s", json_text(entry, "sandbox"),
                            name.text);
    if (reason == REASON_NOT_ALLOWED && is_name)
        return arena_format("to allow it: --allow %s", name.text);
    if (reason == REASON_ISOLATED && is_name)
        return arena_format("to allow it: --mode allowlist --allow %s", name.text);
    if (reason == REASON_DENIED_BY_RULE)
        return arena_format("deny_domains has %s", json_text(entry, "rule"));
    if (reason == REASON_PRIVATE_ADDRESS && json_text(entry, "address")[0])
        cause = arena_format("%s (%s)", cause, json_text(entry, "address"));
    bool is_for_a_service =
        reason == REASON_PRIVATE_ADDRESS || reason == REASON_PORT_NOT_ALLOWED || reason == REASON_IP_LITERAL;
    if (is_for_a_service && strcmp(json_text(entry, "event"), "egress") == 0 &&
        !json_object_get(entry, "service") && strcmp(json_text(entry, "address_class"), "synthetic") != 0 &&
        service_flag(entry))
        return arena_format("%s. If you trust it: %s", cause, service_flag(entry));
    return cause;
}

static void print_row(const struct row *row, bool lasts)
{
    const char *host = json_text(row->first, "host");
    json_int_t port = json_number_at(row->first, "port");

    message_from(host[0] ? arena_format("  %s:%lld", host, port) : "  (no name)", "%s%s; %s",
                 json_text(row->first, "reason"),
                 row->count > 1 ? arena_format(", %lu times", row->count) : "", explain(row->first, lasts));
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && value[0];
}

static void suggest_upstream_proxy(const struct summary *summary, const json_t *record)
{
    const char *name = is_set("HTTPS_PROXY") ? "HTTPS_PROXY" : "https_proxy";
    bool has_failures = false;

    for (size_t i = 0; i < summary->row_count; i++) {
        enum reason reason = reason_of(summary->rows[i].first);
        has_failures |= reason == REASON_DNS_FAILURE || reason == REASON_CONNECT_FAILURE ||
                        reason == REASON_ORIGIN_TIMEOUT;
    }
    if (has_failures && is_set(name) && !json_object_get(json_object_get(record, "parts"), "upstream_proxy"))
        message_from(
            "  a hint",
            "this machine has %s set, and the sidecar connects directly. To go through that proxy, add "
            "\"upstream_proxy: $%s\" to the policy's network block",
            name, name);
}

static void take_line(const char *line, void *context)
{
    struct summary *summary = context;
    json_t *entry =
        strstr(line, "\"reason\":") || strstr(line, "\"lost\":") ? json_loads(line, 0, NULL) : NULL;

    count(summary, entry);
    json_decref(entry);
    summary->learned += strstr(line, "\"would_deny\":true") && strstr(line, "\"decision\":\"allow\"");
}

void summary_print(const json_t *record, struct log_tail *tail, bool lasts)
{
    struct summary summary = {json_text(record, "instance")};

    log_tail_finish(tail, take_line, &summary);
    if (summary.learned > 0)
        message("learning let %lu connection%s through. For a policy that covers this run: postern audit "
                "--sandbox %s --suggest",
                summary.learned, summary.learned == 1 ? "" : "s", json_text(record, "name"));
    if (summary.total == 0)
        return;

    message("%lu connection%s refused or failed:", summary.total, summary.total == 1 ? " was" : "s were");
    for (size_t i = 0; i < summary.row_count; i++) {
        print_row(&summary.rows[i], lasts);
        summary.total -= summary.rows[i].count;
    }
    suggest_upstream_proxy(&summary, record);
    for (size_t i = 0; i < summary.row_count; i++)
        json_decref(summary.rows[i].first);
    if (summary.unwritten > 0)
        message_from(arena_format("  %lu more", summary.unwritten), "came in a flood, and were only counted");
    summary.total -= summary.unwritten;
    message_from(summary.total ? arena_format("  %lu more are in the log", summary.total) : "  the log", "%s",
                 json_text(record, "audit"));
}

/* No address is in it: the sandbox is told only an address's class, and a model steers the sandbox. */
json_t *summary_for_a_model(const json_t *record, struct log_tail *tail, unsigned long *more)
{
    struct summary summary = {json_text(record, "instance")};
    json_t *list = json_array();

    log_tail_finish(tail, take_line, &summary);
    for (const struct row *row = summary.rows; row < summary.rows + summary.row_count; row++) {
        const char *request = json_text(row->first, "request_id");
        enum reason reason = reason_of(row->first);
        const char *advice =
            !reason ? ""
            : reason == REASON_NOT_ALLOWED && request[0]
                ? "The operator has been asked about this name. Tell the user why you need it, and try again "
                  "once they have approved it."
                : arena_format("Cause: %s. %s", reason_facts(reason)->cause, reason_facts(reason)->cure);
        json_array_append_new(list, json_pack("{ss sI ss ss? sI ss}", "host", json_text(row->first, "host"),
                                              "port", json_number_at(row->first, "port"), "reason",
                                              json_text(row->first, "reason"), "request_id",
                                              request[0] ? request : NULL, "count", (json_int_t)row->count,
                                              "advice", advice));
        summary.total -= row->count;
        json_decref(row->first);
    }
    *more = summary.total;
    return list;
}
