#include "policy/ledger.h"

#include <stdio.h>
#include <string.h>

#define NEVER UINT64_MAX

const char *const ledger_decision_words[] = {"deny", "allow_temporary", "allow_sandbox", "revoke", NULL};

bool ledger_parse_id(struct slice text, struct request_id *id)
{
    *id = (struct request_id){0};
    if (text.length != sizeof id->text - 1 || slice_span(text, "0123456789abcdef") != text.length)
        return false;
    memcpy(id->text, text.data, text.length);
    return true;
}

struct request_uuid ledger_uuid(const struct request_id *id)
{
    struct request_uuid uuid = {""};
    const char *text = id->text;

    if (text[0])
        snprintf(uuid.text, sizeof uuid.text, "%.8s-%.4s-%.4s-%.4s-%.12s", text, text + 8, text + 12,
                 text + 16, text + 20);
    return uuid;
}

bool ledger_is_same_id(const struct request_id *one, const struct request_id *other)
{
    return strcmp(one->text, other->text) == 0;
}

enum decision ledger_parse_decision(const char *word)
{
    enum decision decision = DECISION_DENY;

    while (decision < DECISION_NONE && strcmp(word, ledger_decision_words[decision]) != 0)
        decision++;
    return decision;
}

/* A lapsed entry stays until its place is needed, so that repeating its ruling cannot renew it. */
static struct ledger_entry *find_even_lapsed(struct ledger *ledger, const struct hostname *host,
                                             uint16_t port)
{
    for (size_t i = 0; i < ledger->count; i++) {
        if (ledger->entries[i].port == port && hostname_equals(&ledger->entries[i].host, host))
            return &ledger->entries[i];
    }
    return NULL;
}

struct ledger_entry *ledger_find(struct ledger *ledger, const struct hostname *host, uint16_t port,
                                 uint64_t now)
{
    struct ledger_entry *entry = find_even_lapsed(ledger, host, port);

    return entry && now < entry->lapses_at ? entry : NULL;
}

static void drop(struct ledger *ledger, struct ledger_entry *entry)
{
    const struct ledger_entry *last = &ledger->entries[--ledger->count];

    memmove(entry, entry + 1, (size_t)(last - entry) * sizeof *entry);
}

static bool make_room(struct ledger *ledger, uint64_t now)
{
    for (size_t i = 0; i < ledger->count && ledger->count == LEDGER_ENTRIES_MAX; i++) {
        if (now >= ledger->entries[i].lapses_at)
            drop(ledger, &ledger->entries[i]);
    }
    /* Pages that are never written to cost nothing. */
    if (!ledger->entries)
        ledger->entries = malloc(LEDGER_ENTRIES_MAX * sizeof *ledger->entries);
    return ledger->entries && ledger->count < LEDGER_ENTRIES_MAX;
}

static struct ledger_entry *add(struct ledger *ledger, const struct hostname *host, uint16_t port,
                                struct request_id id, uint64_t now)
{
    struct ledger_entry *lapsed = find_even_lapsed(ledger, host, port);

    if (lapsed)
        drop(ledger, lapsed);
    if (!make_room(ledger, now))
        return NULL;
    ledger->entries[ledger->count] =
        (struct ledger_entry){id, *host, port, DECISION_NONE, .lapses_at = NEVER};
    return &ledger->entries[ledger->count++];
}

size_t ledger_count_undecided(const struct ledger *ledger)
{
    size_t count = 0;

    for (size_t i = 0; i < ledger->count && count < LEDGER_UNDECIDED_MAX; i++)
        count += ledger->entries[i].decision == DECISION_NONE;
    return count;
}

struct ledger_entry *ledger_raise(struct ledger *ledger, const struct hostname *host, uint16_t port,
                                  struct request_id id, uint64_t now)
{
    return ledger_count_undecided(ledger) < LEDGER_UNDECIDED_MAX ? add(ledger, host, port, id, now) : NULL;
}

void ledger_withdraw_needless(struct ledger *ledger, const struct policy *policy)
{
    for (size_t i = ledger->count; i-- > 0;) {
        struct ledger_entry *entry = &ledger->entries[i];
        struct target target = {.host = entry->host, .port = entry->port};
        if (entry->decision == DECISION_NONE &&
            (!policy_prompts(policy) ||
             policy_decide(policy, &target, PROTOCOL_TUNNEL).reason != REASON_NOT_ALLOWED))
            drop(ledger, entry);
    }
}

static uint64_t lapse_of(const struct ledger *ledger, const struct ruling *ruling, uint64_t now)
{
    uint64_t seconds = ruling->seconds_left < ledger->grant_ttl ? ruling->seconds_left : ledger->grant_ttl;

    if (ruling->decision == DECISION_ALLOW_TEMPORARY)
        return now + 1000 * seconds;
    return ruling->decision == DECISION_DENY && !ledger->remembers_denials ? now : NEVER;
}

enum ledger_result ledger_apply(struct ledger *ledger, const struct ruling *ruling, uint64_t now)
{
    struct ledger_entry *entry = find_even_lapsed(ledger, &ruling->host, ruling->port);
    bool is_its_own = entry && ledger_is_same_id(&entry->id, &ruling->id);
    bool is_live = entry && now < entry->lapses_at;
    uint64_t lapses_at = lapse_of(ledger, ruling, now);

    if (ruling->decision == DECISION_REVOKE && is_its_own) {
        drop(ledger, entry);
        return LEDGER_APPLIED;
    }
    if (is_its_own && entry->decision != DECISION_NONE)
        return entry->decision == ruling->decision ? LEDGER_UNCHANGED : LEDGER_CONFLICT;

    /* The end of an earlier request for the name says nothing about a later one. */
    if (!is_its_own && (ruling->decision == DECISION_REVOKE || lapses_at <= now))
        return LEDGER_UNCHANGED;
    if (!hostname_may_be_public(&ruling->host) || (is_live && entry->decision != DECISION_NONE))
        return LEDGER_CONFLICT;
    if (!is_live)
        entry = add(ledger, &ruling->host, ruling->port, ruling->id, now);
    if (!entry)
        return LEDGER_FULL;
    *entry = (struct ledger_entry){ruling->id, ruling->host, ruling->port, ruling->decision,
                                   .lapses_at = lapses_at};
    return LEDGER_APPLIED;
}

void ledger_forget_decisions(struct ledger *ledger)
{
    size_t kept = 0;

    for (size_t i = 0; i < ledger->count; i++) {
        if (ledger->entries[i].decision == DECISION_NONE)
            ledger->entries[kept++] = ledger->entries[i];
    }
    ledger->count = kept;
}

struct verdict ledger_verdict(enum decision decision, const struct hostname *host)
{
    if (decision == DECISION_ALLOW_TEMPORARY || decision == DECISION_ALLOW_SANDBOX)
        return (struct verdict){.reason = REASON_NONE, .allowed = {host}};
    return (struct verdict){.reason = decision == DECISION_DENY ? REASON_DENIED_BY_USER : REASON_NOT_ALLOWED};
}

void ledger_free(struct ledger *ledger)
{
    free(ledger->entries);
    ledger->entries = NULL;
    ledger->count = 0;
}
