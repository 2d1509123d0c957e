#include "audit/tally.h"
#include "base/string_list.h"
#include "cli/audit/request_suggestion.h"
#include "cli/audit/views.h"
#include "cli/policy_text.h"
#include "program/message.h"

#include <inttypes.h>

#define COMMENTED_MAX 100

struct findings {
    struct tally names;
    struct tally uses; /* of services, by host and port */
    struct services services;
    struct request_suggestion requests;
    struct problems problems;
    struct host_ports host_ports;
    bool has_synthetic_dns;
};

static bool is_public(const struct address *address, bool is_dns_synthetic)
{
    return address_check(address, &(struct address_rules){.synthetic_dns = is_dns_synthetic},
                         &(struct checked_address){0}) == ADDRESS_PUBLIC;
}

static bool is_all_public(const struct service *service)
{
    for (size_t i = 0; i < service->range_count; i++) {
        if (!is_public(&service->ranges[i].first, true))
            return false;
    }
    return true;
}

/* The addresses that were seen, and no wider range: only the operator knows that. */
static void add_service(struct findings *findings, const struct audit_entry *entry)
{
    struct slice address = entry->fields[FIELD_ADDRESS];
    char text[KIB];
    struct target target;

    snprintf(text, sizeof text, "%.*s://%.*s:%" PRIu64, SLICE_ARGS(entry->fields[FIELD_SERVICE]),
             SLICE_ARGS(entry->fields[FIELD_HOST]), entry_number(entry, FIELD_PORT));
    struct slice authority = slice_tail(slice_of(text), '/');
    if (slice_has(authority, '=') || target_parse(authority, 0, &target).reason)
        return;
    tally_add(&findings->uses, authority, entry);
    if (!service_find(&findings->services, &target))
        service_add_text(&findings->services, slice_of(text), &findings->problems);
    struct service *service = unconst(service_find(&findings->services, &target));
    struct address parsed;
    if (!service || !address_parse(address, &parsed))
        return;
    /* A public host's addresses are left out in the end, however many it has. */
    if (service->range_count < SERVICE_RANGES_MAX || !is_public(&parsed, true) || !is_all_public(service))
        service_add_range(service, address, &findings->problems, (struct place){0});
}

static void print_services(struct findings *findings)
{
    const struct tally_row **rows = tally_sorted(&findings->uses, tally_by_key);
    struct target target;

    fputs(rows[0] ? "  services:\n" : "", stdout);
    for (const struct tally_row **row = rows; *row; row++) {
        const struct service *found = target_parse(slice_of((*row)->key), 0, &target).reason
                                          ? NULL
                                          : service_find(&findings->services, &target);
        if (!found)
            continue;
        struct service service = *found;
        service.range_count = is_all_public(found) ? 0 : service.range_count;
        policy_text_service(stdout, "    ", &service, arena_format("%" PRIu64 " allowed", (*row)->allowed));
    }
    free(rows);
}

static void print_name(const struct tally_row *row, bool is_commented_out)
{
    char text[128];
    struct writer remark = WRITER_OVER(text);
    const struct {
        uint64_t count;
        const char *words;
    } parts[] = {{row->allowed - row->would_deny - row->temporary, "allowed"},
                 {row->would_deny, "learned"},
                 {row->temporary, "by a temporary grant"},
                 {row->denied, "denied"}};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count > 0)
            writer_format(&remark, "%s%" PRIu64 " %s", remark.length ? ", " : "", parts[i].count,
                          parts[i].words);
    }
    if (row->remark)
        writer_format(&remark, " (%s)", row->remark);
    policy_text_rule(stdout, row->key, is_commented_out, remark.length ? text : NULL);
}

static void print_names(const struct tally *names)
{
    const struct tally_row **rows = tally_sorted(names, tally_by_key);
    size_t commented = 0;

    for (const struct tally_row **row = rows; *row; row++) {
        if ((*row)->allowed > (*row)->temporary)
            print_name(*row, false);
    }
    free(rows);
    rows = tally_sorted(names, tally_by_connections);
    for (const struct tally_row **row = rows; *row; row++) {
        if ((*row)->allowed > (*row)->temporary)
            continue;
        fputs(commented++ == 0 ? "    # These were denied, or granted only for a while:\n" : "", stdout);
        if (commented <= COMMENTED_MAX)
            print_name(*row, true);
    }
    if (commented > COMMENTED_MAX)
        printf("    # and at least %zu more: see `postern audit --denied --summary`\n",
               commented - COMMENTED_MAX);
    free(rows);
}

static void add_host_port(struct findings *findings, const struct audit_entry *entry)
{
    char text[64];

    snprintf(text, sizeof text, "%" PRIu64 ":%" PRIu64, entry_number(entry, FIELD_HOST_PORT),
             entry_number(entry, FIELD_PORT));
    if (entry_decides(entry, "allow"))
        inside_add_host_port(&findings->host_ports, slice_of(text), &findings->problems, (struct place){0});
}

static void print_host_ports(const struct host_ports *ports)
{
    fputs(ports->count > 0 ? "  host_ports:\n" : "", stdout);
    for (size_t i = 0; i < ports->count; i++)
        printf("    - \"%u:%u\"\n", ports->items[i].inside, ports->items[i].host);
}

bool suggestion_print(struct query *query)
{
    struct findings *findings = arena_alloc(sizeof *findings);
    struct hostname name;

    for (const struct audit_entry *entry; (entry = query_next(query));) {
        bool is_service = entry->fields[FIELD_SERVICE].length > 0;
        struct address address;
        findings->has_synthetic_dns |= entry_decides(entry, "allow") &&
                                       address_parse(entry->fields[FIELD_ADDRESS], &address) &&
                                       !is_public(&address, false) && is_public(&address, true);
        if (entry_has(entry, FIELD_EVENT, "request"))
            request_suggestion_add(&findings->requests, entry);
        else if (entry->fields[FIELD_HOST_PORT].length > 0)
            add_host_port(findings, entry);
        else if (is_service && entry_decides(entry, "allow"))
            add_service(findings, entry);
        else if (!is_service && !entry_has(entry, FIELD_INSPECTED, "true") &&
                 entry_has(entry, FIELD_EVENT, "egress") &&
                 hostname_parse(entry->fields[FIELD_HOST], &name) == HOSTNAME_VALID)
            tally_add(&findings->names, hostname_slice(&name), entry);
    }
    query->matches = findings->names.count + findings->uses.count + findings->requests.rules.count +
                     findings->host_ports.count;
    bool is_complete = findings->names.rest.allowed == 0 && findings->problems.count == 0;
    puts("# What the audit log shows getting through, with the count of connections. A sandbox chose these\n"
         "# names, so read each before you use this.\n"
         "version: 1\n"
         "network:\n"
         "  allow_domains:");
    print_names(&findings->names);
    print_services(findings);
    print_host_ports(&findings->host_ports);
    is_complete &= request_suggestion_print(&findings->requests);
    if (findings->has_synthetic_dns)
        puts("  synthetic_dns: true  # some answers were in 198.18.0.0/15");
    if (!is_complete)
        message("the policy does not cover all that got through: %s",
                findings->problems.count ? findings->problems.kept[0].text
                                         : "there are too many names or paths");
    tally_free(&findings->names);
    tally_free(&findings->uses);
    free(findings->services.items);
    return is_complete;
}
