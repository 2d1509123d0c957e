#include "policy/grant_table.h"

#include <stdio.h>
#include <string.h>

#define NEVER UINT64_MAX

const char *const decision_kind_words[] = {"deny",       "allow_temporary", "allow_sandbox",
                                           "allow_once", "revoke",          NULL};

bool request_id_parse(struct slice text, struct request_id *id)
{
    *id = (struct request_id){0};
    if (text.length != sizeof id->text - 1 || slice_span(text, "0123456789abcdef") != text.length)
        return false;
    memcpy(id->text, text.data, text.length);
    return true;
}

struct request_uuid request_id_as_uuid(const struct request_id *id)
{
    struct request_uuid uuid = {""};
    const char *text = id->text;

    if (text[0])
        snprintf(uuid.text, sizeof uuid.text, "%.8s-%.4s-%.4s-%.4s-%.12s", text, text + 8, text + 12,
                 text + 16, text + 20);
    return uuid;
}

bool request_id_parse_uuid(struct slice text, struct request_id *id)
{
    char room[sizeof id->text];
    struct writer digits = WRITER_OVER(room);

    while (text.length > 0)
        writer_slice(&digits, slice_cut(&text, '-'));
    return request_id_parse(writer_result(&digits), id) && !digits.failed;
}

bool request_id_equals(const struct request_id *one, const struct request_id *other)
{
    return strcmp(one->text, other->text) == 0;
}

enum decision_kind decision_parse_kind(const char *word)
{
    enum decision_kind kind = DECISION_DENY;

    while (kind < DECISION_NONE && strcmp(word, decision_kind_words[kind]) != 0)
        kind++;
    return kind;
}

/* A lapsed entry stays until its place is needed, so that repeating its decision cannot renew it. */
static struct grant_entry *find_even_lapsed(struct grant_table *grants, const struct hostname *host,
                                            uint16_t port, const struct request_line *line)
{
    for (size_t i = 0; i < grants->count; i++) {
        struct grant_entry *entry = &grants->entries[i];

        if (entry->port == port && hostname_equals(&entry->host, host) &&
            request_line_equals(&entry->line, line))
            return entry;
    }
    return NULL;
}

struct grant_entry *grant_table_find(struct grant_table *grants, const struct hostname *host, uint16_t port,
                                     const struct request_line *line, uint64_t now)
{
    struct grant_entry *entry = find_even_lapsed(grants, host, port, line);

    return entry && now < entry->lapses_at ? entry : NULL;
}

static void drop(struct grant_table *grants, struct grant_entry *entry)
{
    const struct grant_entry *last = &grants->entries[--grants->count];

    memmove(entry, entry + 1, (size_t)(last - entry) * sizeof *entry);
}

static bool make_room(struct grant_table *grants, uint64_t now)
{
    for (size_t i = 0; i < grants->count && grants->count == GRANT_TABLE_ENTRIES_MAX; i++) {
        if (now >= grants->entries[i].lapses_at)
            drop(grants, &grants->entries[i]);
    }
    /* Pages that are never written to cost nothing. */
    if (!grants->entries)
        grants->entries = malloc(GRANT_TABLE_ENTRIES_MAX * sizeof *grants->entries);
    return grants->entries && grants->count < GRANT_TABLE_ENTRIES_MAX;
}

static struct grant_entry *add(struct grant_table *grants, const struct hostname *host, uint16_t port,
                               const struct request_line *line, struct request_id id, uint64_t now)
{
    struct grant_entry *lapsed = find_even_lapsed(grants, host, port, line);

    if (lapsed)
        drop(grants, lapsed);
    if (!make_room(grants, now))
        return NULL;

    struct grant_entry *entry = &grants->entries[grants->count++];
    *entry = (struct grant_entry){id, *host, port, DECISION_NONE, .lapses_at = NEVER};
    if (line)
        entry->line = *line;
    return entry;
}

size_t grant_table_count_undecided(const struct grant_table *grants)
{
    size_t count = 0;

    for (size_t i = 0; i < grants->count && count < GRANT_TABLE_UNDECIDED_MAX; i++)
        count += grants->entries[i].decision == DECISION_NONE;
    return count;
}

static size_t count_undecided_lines(const struct grant_table *grants)
{
    size_t count = 0;

    for (size_t i = 0; i < grants->count; i++)
        count += grants->entries[i].decision == DECISION_NONE && grants->entries[i].line.method[0];
    return count;
}

struct grant_entry *grant_table_raise(struct grant_table *grants, const struct hostname *host, uint16_t port,
                                      const struct request_line *line, struct request_id id, uint64_t now)
{
    if (grant_table_count_undecided(grants) == GRANT_TABLE_UNDECIDED_MAX ||
        (line && count_undecided_lines(grants) == GRANT_TABLE_UNDECIDED_LINES_MAX))
        return NULL;
    return add(grants, host, port, line, id, now);
}

void grant_entry_use(struct grant_entry *entry)
{
    if (entry->decision == DECISION_ALLOW_ONCE)
        entry->lapses_at = 0;
}

/* A request line does not say whether there was a body, so either will do. */
static bool would_be_raised(const struct grant_entry *entry, const struct policy *policy)
{
    struct target target = {.host = entry->host, .port = entry->port};
    struct request_facts bare = {slice_of(entry->line.method), slice_of(entry->line.path)};
    struct request_facts with_body = {bare.method, bare.target, .has_body = true};
    enum reason reason = policy_decide(policy, &target, PROTOCOL_TUNNEL).reason;

    if (!entry->line.method[0])
        return policy_prompts(policy) && reason == REASON_NOT_ALLOWED;
    return !reason && (policy_decide_request(policy, &entry->host, &bare).asks ||
                       policy_decide_request(policy, &entry->host, &with_body).asks);
}

void grant_table_withdraw_needless(struct grant_table *grants, const struct policy *policy)
{
    for (size_t i = grants->count; i-- > 0;) {
        if (grants->entries[i].decision == DECISION_NONE && !would_be_raised(&grants->entries[i], policy))
            drop(grants, &grants->entries[i]);
    }
}

static uint64_t lapse_of(const struct grant_table *grants, const struct decision *decision, uint64_t now)
{
    uint64_t seconds =
        decision->seconds_left < grants->grant_ttl ? decision->seconds_left : grants->grant_ttl;

    if (decision->kind == DECISION_ALLOW_TEMPORARY)
        return now + 1000 * seconds;
    if (decision->kind == DECISION_ALLOW_ONCE)
        return now + 1000 * (uint64_t)grants->grant_ttl;
    return decision->kind == DECISION_DENY && !grants->remembers_denials ? now : NEVER;
}

enum grant_table_result grant_table_apply(struct grant_table *grants, const struct decision *decision,
                                          uint64_t now)
{
    struct grant_entry *entry = find_even_lapsed(grants, &decision->host, decision->port, &decision->line);
    bool has_line = decision->line.method[0];
    bool is_its_own = entry && request_id_equals(&entry->id, &decision->id);
    bool is_live = entry && now < entry->lapses_at;
    uint64_t lapses_at = lapse_of(grants, decision, now);

    if (decision->kind == DECISION_REVOKE && is_its_own) {
        drop(grants, entry);
        return GRANT_TABLE_APPLIED;
    }
    if (is_its_own && entry->decision != DECISION_NONE)
        return entry->decision == decision->kind ? GRANT_TABLE_UNCHANGED : GRANT_TABLE_CONFLICT;

    /* The end of an earlier request for the name says nothing about a later one. Nor can "once" be had twice.
     */
    if (!is_its_own &&
        (decision->kind == DECISION_REVOKE || decision->kind == DECISION_ALLOW_ONCE || lapses_at <= now))
        return GRANT_TABLE_UNCHANGED;
    if ((!has_line && (!hostname_may_be_public(&decision->host) || decision->kind == DECISION_ALLOW_ONCE)) ||
        (is_live && entry->decision != DECISION_NONE))
        return GRANT_TABLE_CONFLICT;
    if (!is_live)
        entry = add(grants, &decision->host, decision->port, &decision->line, decision->id, now);
    if (!entry)
        return GRANT_TABLE_FULL;
    *entry = (struct grant_entry){decision->id,   decision->host,         decision->port,
                                  decision->kind, .lapses_at = lapses_at, .line = decision->line};
    return GRANT_TABLE_APPLIED;
}

void grant_table_forget_decisions(struct grant_table *grants)
{
    size_t kept = 0;

    for (size_t i = 0; i < grants->count; i++) {
        if (grants->entries[i].decision == DECISION_NONE)
            grants->entries[kept++] = grants->entries[i];
    }
    grants->count = kept;
}

struct verdict decision_verdict(enum decision_kind kind, const struct hostname *host)
{
    if (kind == DECISION_ALLOW_TEMPORARY || kind == DECISION_ALLOW_SANDBOX || kind == DECISION_ALLOW_ONCE)
        return (struct verdict){.reason = REASON_NONE, .allowed = {host}};
    return (struct verdict){.reason = kind == DECISION_DENY ? REASON_DENIED_BY_USER : REASON_NOT_ALLOWED};
}

void grant_table_free(struct grant_table *grants)
{
    free(grants->entries);
    grants->entries = NULL;
    grants->count = 0;
}
