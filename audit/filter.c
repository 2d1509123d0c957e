#include "audit/filter.h"

#include "policy/target.h"

#include <stdio.h>
#include <string.h>

#define INSTANCE_PREFIX_MIN 8

const char *const filter_list_names[FILTER_LIST_COUNT] = {"sandbox", "host", "reason"};

static bool is_reason(struct slice text)
{
    static const char *const other_reasons[] = {"would_deny", "blocked_command", "path_escape", "not_mounted",
                                                "read_only",  "timeout",         "guard_lost",  "stopped"};

    for (size_t i = 0; i < COUNT_OF(other_reasons); i++) {
        if (slice_equals(text, other_reasons[i]))
            return true;
    }
    return reason_named(text);
}

static bool add(struct filter *filter, enum filter_list list, struct slice text, struct error *error)
{
    bool is_wildcard = list == FILTER_HOST && slice_starts_with(text, "*.");
    struct hostname name;
    struct slice port;

    if (filter->counts[list] == FILTER_CHOICES_MAX)
        return error_add(error, "give at most 32");
    if (list == FILTER_SANDBOX &&
        (text.length == 0 || slice_span(text, ASCII_ALPHANUMERICS "._-") < text.length))
        return error_add(error, "write a sandbox's name, or the start of its instance");
    if (list == FILTER_REASON && !is_reason(text))
        return error_add(error,
                         "write a reason from the log, like not_allowed, private_address or would_deny");
    if (list == FILTER_HOST) {
        enum hostname_status status = hostname_parse_unicode(slice_after(text, is_wildcard ? 2 : 0), &name);
        target_split_port(text, &port);
        if ((status != HOSTNAME_VALID && status != HOSTNAME_IP_LITERAL) || port.length > 0)
            return error_add(error, "write a name, '*.name' or an address, without a scheme or a port");
        text = status == HOSTNAME_VALID ? hostname_slice(&name) : text;
    }
    snprintf(filter->choices[list][filter->counts[list]++], sizeof filter->choices[0][0], "%s%.*s",
             is_wildcard ? "." : "", SLICE_ARGS(text));
    return true;
}

bool filter_add(struct filter *filter, enum filter_list list, struct slice text, struct error *error)
{
    do {
        if (!add(filter, list, slice_trim(slice_cut(&text, ',')), error))
            return false;
    } while (text.length > 0);
    return true;
}

static bool matches(enum filter_list list, const char *choice, const struct audit_entry *entry)
{
    struct slice host = entry->fields[FIELD_HOST];
    size_t length = strlen(choice);

    if (list == FILTER_SANDBOX)
        return entry_has(entry, FIELD_SANDBOX, choice) ||
               (length >= INSTANCE_PREFIX_MIN && slice_starts_with(entry->fields[FIELD_INSTANCE], choice));
    if (list == FILTER_REASON)
        return strcmp(choice, "would_deny") == 0 ? entry_has(entry, FIELD_WOULD_DENY, "true")
                                                 : entry_has(entry, FIELD_REASON, choice);
    if (slice_starts_with(host, "[") && choice[0] != '[')
        host = slice_first(slice_after(host, 1), host.length - 2);
    if (choice[0] == '.' && host.length > length)
        host = slice_after(host, host.length - length);
    return slice_equals_nocase(host, choice);
}

bool filter_matches_list(const struct filter *filter, enum filter_list list, const struct audit_entry *entry)
{
    for (size_t i = 0; i < filter->counts[list]; i++) {
        if (matches(list, filter->choices[list][i], entry))
            return true;
    }
    return filter->counts[list] == 0;
}

bool filter_matches(const struct filter *filter, const struct audit_entry *entry)
{
    return (!filter->wants_denied || entry_is_denied(entry)) &&
           filter_matches_list(filter, FILTER_SANDBOX, entry) &&
           filter_matches_list(filter, FILTER_HOST, entry) &&
           filter_matches_list(filter, FILTER_REASON, entry);
}
