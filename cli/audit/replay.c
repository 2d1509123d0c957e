#include "audit/tally.h"
#include "base/arena.h"
#include "cli/audit/request_replay.h"
#include "cli/audit/views.h"
#include "program/message.h"

#include <inttypes.h>
#include <stdio.h>

enum change {
    NEWLY_ALLOWED,
    NEWLY_DENIED,
};

/* Any other failure came after the policy had agreed, and says nothing about it. */
static bool is_policy_reason(enum reason reason)
{
    return reason == REASON_NOT_ALLOWED || reason == REASON_DENIED_BY_RULE || reason == REASON_BASE_POLICY ||
           reason == REASON_DENIED_BY_USER || reason == REASON_ISOLATED || reason == REASON_IP_LITERAL ||
           reason == REASON_PORT_NOT_ALLOWED || reason == REASON_PRIVATE_ADDRESS ||
           reason == REASON_ECH_DENIED;
}

/* With the address and the hello that the record has, as far as it has them. */
static struct verdict decide(const struct policy *policy, const struct target *target,
                             const struct audit_entry *entry)
{
    bool is_tunnel = entry_has(entry, FIELD_METHOD, "CONNECT") || entry_has(entry, FIELD_TRANSPARENT, "true");

    if (entry->fields[FIELD_HOST_PORT].length > 0)
        return policy_decide_host_port(policy, (uint16_t)entry_number(entry, FIELD_HOST_PORT));
    struct verdict verdict = policy_decide(policy, target, is_tunnel ? PROTOCOL_TUNNEL : PROTOCOL_HTTP);
    struct address_rules rules = policy_address_rules(policy, verdict.service);
    struct address address;
    bool has_address = address_parse(entry->fields[FIELD_ADDRESS], &address);
    bool was_refused = entry_has(entry, FIELD_REASON, "private_address");

    if (verdict.reason)
        return verdict;
    if (has_address && was_refused &&
        !entry_has(entry, FIELD_DETAIL, address_class_explain(ADDRESS_DENIED)) &&
        address_check(&address, &(struct address_rules){0}, &(struct checked_address){0}) == ADDRESS_PUBLIC &&
        entry->fields[FIELD_SERVICE].length == 0)
        rules.own = (struct address_list){&address, 1}; /* so it was the machine's own */
    if (has_address && address_check(&address, &rules, &(struct checked_address){0}) != ADDRESS_PUBLIC)
        verdict.reason = REASON_PRIVATE_ADDRESS;
    else if (policy->ech == ECH_DENY && entry_has(entry, FIELD_ECH, "true"))
        verdict.reason = REASON_ECH_DENIED;
    return verdict;
}

static const char *cause_of(const struct verdict *verdict)
{
    if (verdict->reason)
        return reason_facts(verdict->reason)->word;
    if (verdict->rule)
        return verdict->rule->text;
    return verdict->service ? "(a service)" : "(not enforced)";
}

/* Grants do not come from the policy file, so a name that would be asked about again has not changed. */
static void count_change(struct tally changes[2], const struct policy *policy,
                         const struct audit_entry *entry)
{
    bool was_allowed = entry_decides(entry, "allow");
    char key[sizeof(struct host_text) + 32];
    struct target target;

    snprintf(key, sizeof key, "%.*s:%" PRIu64, SLICE_ARGS(entry->fields[FIELD_HOST]),
             entry_number(entry, FIELD_PORT));
    if (!entry_has(entry, FIELD_EVENT, "egress") ||
        (!was_allowed && !is_policy_reason(reason_named(entry->fields[FIELD_REASON]))) ||
        target_parse(slice_of(key), 0, &target).reason || slice_has(slice_of(key), '\\'))
        return;

    struct verdict verdict =
        policy->mode == POLICY_OPEN ? (struct verdict){0} : decide(policy, &target, entry);
    bool was_granted = entry->fields[FIELD_GRANT].length > 0;
    bool is_asked = verdict.reason == REASON_NOT_ALLOWED && policy_prompts(policy);
    if (was_granted ? is_asked : was_allowed == !verdict.reason)
        return;
    tally_add(&changes[verdict.reason ? NEWLY_DENIED : NEWLY_ALLOWED], slice_of(key), entry)->remark =
        cause_of(&verdict);
}

/* The host itself may have changed too, which its connections show. */
static void count_request_change(struct tally changes[2], const struct policy *policy,
                                 const struct audit_entry *entry, uint64_t *unjudged)
{
    struct request_replay replay = request_replay_of(policy, entry);
    char key[TALLY_KEY_MAX + 1];

    *unjudged += replay.change == REQUEST_UNKNOWN;
    if (replay.change != REQUEST_NEWLY_ALLOWED && replay.change != REQUEST_NEWLY_DENIED)
        return;
    snprintf(key, sizeof key, "%.*s:%" PRIu64 " %.*s %.*s", SLICE_ARGS(entry->fields[FIELD_HOST]),
             entry_number(entry, FIELD_PORT), SLICE_ARGS(entry->fields[FIELD_METHOD]),
             SLICE_ARGS(entry->fields[FIELD_PATH]));
    tally_add(&changes[replay.change == REQUEST_NEWLY_DENIED ? NEWLY_DENIED : NEWLY_ALLOWED], slice_of(key),
              entry)
        ->remark = replay.cause;
}

static void print_request_change(const struct query *query, const struct tally_row *row, bool is_denied)
{
    struct slice path = slice_of(row->key);
    struct slice authority = slice_cut(&path, ' ');
    struct slice method = slice_cut(&path, ' ');
    struct slice port;
    struct slice host = target_split_port(authority, &port);

    if (query->format != FORMAT_JSON) {
        printf("%s  %.*s %.*s%.*s  %" PRIu64 " request%s; %s%s\n",
               is_denied ? "newly denied " : "newly allowed", SLICE_ARGS(method), SLICE_ARGS(authority),
               SLICE_ARGS(path), row->requests, row->requests == 1 ? "" : "s",
               is_denied || row->remark[0] == '(' ? "" : "rule ", arena_printable(row->remark));
        return;
    }

    json_t *change =
        json_pack("{ss ss% si si ss% ss% sI ss}", "change", is_denied ? "newly_denied" : "newly_allowed",
                  "host", host.data, host.length, "port", (int)strtol(port.data, NULL, 10), "connections", 0,
                  "method", method.data, method.length, "path", path.data, path.length, "requests",
                  (json_int_t)row->requests, is_denied ? "reason" : "rule", row->remark);
    if (path.length == 0)
        json_object_del(change, "path");
    fputs(query->matches ? ",\n" : "\n", stdout);
    json_dumpf(change, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(change);
}

static void print_change(struct query *query, const struct tally_row *row, bool is_denied)
{
    uint64_t count = row->allowed + row->denied + row->requests;
    struct slice port = slice_of("0");
    struct slice host = slice_has(slice_of(row->key), ':') ? target_split_port(slice_of(row->key), &port)
                                                           : slice_of(row->key);

    if (row->requests > 0 && slice_has(slice_of(row->key), ':'))
        print_request_change(query, row, is_denied);
    else if (query->format == FORMAT_JSON)
        printf("%s{\"change\":\"%s\",\"host\":\"%.*s\",\"port\":%.*s,\"connections\":%" PRIu64
               ",\"%s\":\"%s\"}",
               query->matches ? ",\n" : "\n", is_denied ? "newly_denied" : "newly_allowed", SLICE_ARGS(host),
               SLICE_ARGS(port), count, is_denied ? "reason" : "rule", row->remark);
    else
        printf("%s  %s  %" PRIu64 " connection%s; %s%s\n", is_denied ? "newly denied " : "newly allowed",
               row->key, count, count == 1 ? "" : "s", is_denied || row->remark[0] == '(' ? "" : "rule ",
               row->remark);
    query->matches++;
}

bool replay_print(struct query *query, const struct policy *policy)
{
    struct tally changes[2] = {0};
    uint64_t unjudged = 0;

    for (const struct audit_entry *entry; (entry = query_next(query));) {
        count_change(changes, policy, entry);
        count_request_change(changes, policy, entry, &unjudged);
    }
    if (unjudged > 0)
        message("the rules for requests could not be tried on %" PRIu64
                " of the records: their TLS was not opened, or their path was not logged (audit_paths)",
                unjudged);

    bool denies = changes[NEWLY_DENIED].count > 0;
    fputs(query->format == FORMAT_JSON ? "[" : "", stdout);
    for (enum change change = NEWLY_ALLOWED; change <= NEWLY_DENIED; change++) {
        const struct tally_row **rows = tally_sorted(&changes[change], tally_by_key);
        for (const struct tally_row **row = rows; *row; row++)
            print_change(query, *row, change == NEWLY_DENIED);
        if (changes[change].rest.key)
            print_change(query, &changes[change].rest, change == NEWLY_DENIED);
        free(rows);
        tally_free(&changes[change]);
    }
    if (query->format == FORMAT_JSON)
        puts(query->matches ? "\n]" : "]");
    else if (query->matches++ == 0 && query->reader.reading.records > 0)
        puts("no connection in the log would be decided differently");
    return denies;
}
