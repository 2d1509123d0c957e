#include "cli/audit/request_replay.h"

/* The record's `kind` says what a body, an upgrade or git's headers have made of the request. */
static struct request_facts facts_of(const struct audit_entry *entry)
{
    bool is_read = entry_has(entry, FIELD_KIND, "read");
    bool is_fetch = is_read && entry_has(entry, FIELD_METHOD, "POST");
    struct slice path = entry->fields[FIELD_PATH];

    return (struct request_facts){entry->fields[FIELD_METHOD],
                                  path.length > 0 ? path : slice_of(is_fetch ? "/git-upload-pack" : "/"),
                                  .has_body = !is_read, .has_git_fetch_type = is_fetch};
}

/* A request_denied without a rule was for a header, and another policy's rules would not change that. */
static bool was_judged_by_rules(const struct audit_entry *entry)
{
    return entry_decides(entry, "allow") || entry_has(entry, FIELD_REASON, "request_not_allowed") ||
           entry_has(entry, FIELD_REASON, "denied_by_user") ||
           (entry_has(entry, FIELD_REASON, "request_denied") && entry->fields[FIELD_RULE].length > 0);
}

struct request_replay request_replay_of(const struct policy *policy, const struct audit_entry *entry)
{
    bool is_request = entry_has(entry, FIELD_EVENT, "request") && was_judged_by_rules(entry);
    bool is_unopened = entry_has(entry, FIELD_EVENT, "egress") && entry_decides(entry, "allow") &&
                       !entry_has(entry, FIELD_INSPECTED, "true");
    struct target target = {.port = (uint16_t)entry_number(entry, FIELD_PORT)};

    if (!(is_request || is_unopened) ||
        hostname_parse(entry->fields[FIELD_HOST], &target.host) != HOSTNAME_VALID ||
        policy_decide(policy, &target, PROTOCOL_TUNNEL).reason)
        return (struct request_replay){REQUEST_UNCHANGED};

    const struct request_entry *rules = request_rules_find(&policy->requests, &target.host);
    if (is_unopened)
        return (struct request_replay){rules ? REQUEST_UNKNOWN : REQUEST_UNCHANGED};
    if (entry->fields[FIELD_PATH].length == 0 ? rules && rules->has_paths
                                              : slice_has(entry->fields[FIELD_PATH], '\\'))
        return (struct request_replay){REQUEST_UNKNOWN};

    struct request_facts facts = facts_of(entry);
    struct request_verdict verdict = policy_decide_request(policy, &target.host, &facts);
    if (entry->fields[FIELD_GRANT].length > 0 ? verdict.asks
                                              : entry_decides(entry, "allow") == !verdict.refusal.reason)
        return (struct request_replay){REQUEST_UNCHANGED};
    if (verdict.refusal.reason)
        return (struct request_replay){REQUEST_NEWLY_DENIED, reason_facts(verdict.refusal.reason)->word};
    if (verdict.rule)
        return (struct request_replay){REQUEST_NEWLY_ALLOWED, verdict.rule};
    return (struct request_replay){REQUEST_NEWLY_ALLOWED,
                                   rules ? "(not enforced)" : "(no rules for requests)"};
}
