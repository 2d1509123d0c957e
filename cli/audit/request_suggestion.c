#include "cli/audit/request_suggestion.h"

#include "base/arena.h"
#include "cli/policy_text.h"
#include "policy/request_rules.h"
#include "policy/secret.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define COMMENTED_MAX 20 /* for each host */

/* Ends the key of a rule that would allow more than the log shows. */
#define TOO_WIDE " !"

static bool parse(struct request_suggestion *suggestion, struct slice text, struct request_pattern *pattern)
{
    suggestion->scratch.count = 0;
    return text.length > 0 && !slice_has(text, '\\') &&
           request_pattern_parse(text, pattern, &suggestion->scratch, (struct place){0});
}

/* The narrowest that the record allows. A star in a sandbox's own text must not become a wildcard. */
static bool choose_rule(struct request_suggestion *suggestion, const struct audit_entry *entry,
                        struct request_pattern *pattern, bool *is_too_wide)
{
    struct slice method = entry->fields[FIELD_METHOD];
    struct slice path = entry->fields[FIELD_PATH];
    struct slice rule = entry->fields[FIELD_RULE];
    char text[2 * REQUEST_PATTERN_MAX];

    if (entry_has(entry, FIELD_KIND, "read"))
        return parse(suggestion, slice_of("read"), pattern);
    if (method.length == 0 || slice_has(method, '*'))
        return false;
    snprintf(text, sizeof text, "%.*s %.*s", SLICE_ARGS(method), SLICE_ARGS(path));
    if (path.length > 0 && !slice_has(path, '*') && parse(suggestion, slice_of(text), pattern))
        return true;
    snprintf(text, sizeof text, "%.*s /**", SLICE_ARGS(method));
    *is_too_wide = entry->fields[FIELD_GRANT].length > 0;
    if (slice_has(rule, '/') && parse(suggestion, rule, pattern))
        return true;
    *is_too_wide |= path.length > 0;
    return parse(suggestion, slice_of(text), pattern);
}

void request_suggestion_add(struct request_suggestion *suggestion, const struct audit_entry *entry)
{
    struct slice secret = entry->fields[FIELD_SECRET];
    struct request_pattern pattern;
    char key[TALLY_KEY_MAX + 1];
    struct hostname host;
    bool is_too_wide = false;

    if (hostname_parse(entry->fields[FIELD_HOST], &host) != HOSTNAME_VALID)
        return;
    if (choose_rule(suggestion, entry, &pattern, &is_too_wide)) {
        snprintf(key, sizeof key, "%s %s%s", host.text, pattern.text, is_too_wide ? TOO_WIDE : "");
        tally_add(&suggestion->rules, slice_of(key), entry);
    }
    if (secret.length > 0 && secret.length <= SECRET_NAME_MAX &&
        slice_span(secret, ASCII_ALPHANUMERICS "_") == secret.length) {
        snprintf(key, sizeof key, "%.*s %s", SLICE_ARGS(secret), host.text);
        tally_add(&suggestion->secrets, slice_of(key), entry);
    }
}

/* The rows that share the first word of their keys. */
struct group {
    const char *word;
    const struct tally_row **first;
    const struct tally_row **end;
};

static struct group group_at(const struct tally_row **first)
{
    struct group group = {arena_copy(slice_first(slice_of((*first)->key), strcspn((*first)->key, " "))),
                          first, first};

    while (*group.end && strncmp((*group.end)->key, (*first)->key, strlen(group.word) + 1) == 0)
        group.end++;
    return group;
}

static bool is_row_too_wide(const struct tally_row *row)
{
    return strcmp(strrchr(row->key, ' '), TOO_WIDE) == 0;
}

static const char *remark_on(const struct tally_row *row)
{
    const struct {
        uint64_t count;
        const char *words;
    } parts[] = {{row->requests - row->requests_denied - row->requests_would_deny - row->requests_temporary,
                  "allowed"},
                 {row->requests_would_deny, "learned"},
                 {row->requests_temporary, "by a temporary grant"},
                 {row->requests_denied, "denied"}};
    struct string_list words = {0};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count > 0)
            STRING_LIST_ADD(&words, arena_format("%" PRIu64 " %s", parts[i].count, parts[i].words));
    }
    if (is_row_too_wide(row))
        return arena_format("%s; it covers more than the paths that got through",
                            string_list_join(words, ", "));
    return arena_format("%s%s", string_list_join(words, ", "),
                        strcmp(strrchr(row->key, ' '), " /**") == 0 ? "; any path: --audit-paths shows which"
                                                                    : "");
}

/* Returns whether all its rules fit. */
static bool print_host(struct group group)
{
    size_t counts[2] = {0};

    policy_text_request_host(stdout, group.word, NULL);
    for (const struct tally_row **row = group.first; row < group.end; row++) {
        const char *rule = (*row)->key + strlen(group.word) + 1;
        size_t length = strlen(rule) - (is_row_too_wide(*row) ? strlen(TOO_WIDE) : 0);
        bool is_commented_out =
            is_row_too_wide(*row) || (*row)->requests == (*row)->requests_denied + (*row)->requests_temporary;

        if (++counts[is_commented_out] <= (is_commented_out ? COMMENTED_MAX : REQUEST_PATTERNS_MAX))
            policy_text_request_rule(stdout, arena_copy((struct slice){rule, length}), is_commented_out,
                                     remark_on(*row));
    }
    return counts[false] <= REQUEST_PATTERNS_MAX;
}

static void print_secret(struct group group)
{
    printf("    - name: \"%s\"\n      value: $%s\n      hosts: [", group.word, group.word);
    for (const struct tally_row **row = group.first; row < group.end; row++)
        printf("%s\"%s\"", row > group.first ? ", " : "", (*row)->key + strlen(group.word) + 1);
    puts("]");
}

bool request_suggestion_print(struct request_suggestion *suggestion)
{
    const struct tally_row **rules = tally_sorted(&suggestion->rules, tally_by_key);
    const struct tally_row **secrets = tally_sorted(&suggestion->secrets, tally_by_key);
    bool is_complete = suggestion->rules.rest.requests == suggestion->rules.rest.requests_denied;
    size_t hosts = 0;

    fputs(rules[0] ? "  requests:\n" : "", stdout);
    for (const struct tally_row **row = rules; *row; row = group_at(row).end)
        is_complete &= ++hosts <= REQUEST_ENTRIES_MAX && print_host(group_at(row));
    fputs(secrets[0] ? "  # The log does not say where a secret came from.\n  secrets:\n" : "", stdout);
    for (const struct tally_row **row = secrets; *row; row = group_at(row).end)
        print_secret(group_at(row));
    free(rules);
    free(secrets);
    tally_free(&suggestion->rules);
    tally_free(&suggestion->secrets);
    return is_complete;
}
