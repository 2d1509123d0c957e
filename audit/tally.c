#include "audit/tally.h"

#include <search.h>
#include <string.h>

#define ROW_OVERHEAD 56 /* the tree's node, and malloc's own */

/* For names that were denied first, and for the others. */
static const size_t shares[] = {6 * MIB, 14 * MIB};

int tally_by_key(const struct tally_row *one, const struct tally_row *other)
{
    return strcmp(one->key, other->key);
}

static int by_count(uint64_t first, uint64_t second, const struct tally_row *one,
                    const struct tally_row *other)
{
    if (first == second)
        return tally_by_key(one, other);
    return first > second ? -1 : 1;
}

int tally_by_connections(const struct tally_row *one, const struct tally_row *other)
{
    return by_count(one->allowed + one->denied, other->allowed + other->denied, one, other);
}

uint64_t tally_denials(const struct tally_row *row)
{
    return row->denied + row->would_deny + row->cut + row->requests_denied + row->requests_would_deny;
}

int tally_by_denials(const struct tally_row *one, const struct tally_row *other)
{
    return by_count(tally_denials(one), tally_denials(other), one, other);
}

static int compare_keys(const void *one, const void *other)
{
    return tally_by_key(one, other);
}

static struct tally_row *find_row(struct tally *tally, struct slice key, bool is_allowed)
{
    char text[TALLY_KEY_MAX + 1];

    key = slice_first(key, TALLY_KEY_MAX);
    *(char *)mempcpy(text, key.data, key.length) = '\0';
    struct tally_row **found = tfind(&(struct tally_row){.key = text}, &tally->tree, compare_keys);
    if (found)
        return *found;

    size_t size = sizeof(struct tally_row) + key.length + 1;
    struct tally_row *row = tally->bytes[is_allowed] < shares[is_allowed] ? malloc(size) : NULL;
    if (row)
        *row = (struct tally_row){.key = memcpy(row + 1, text, key.length + 1)};
    if (!row || !tsearch(row, &tally->tree, compare_keys)) {
        free(row);
        tally->rest.key = "(all others)";
        return &tally->rest;
    }
    tally->bytes[is_allowed] += size + ROW_OVERHEAD;
    tally->count++;
    return row;
}

bool tally_takes(const struct audit_entry *entry)
{
    return entry_has(entry, FIELD_EVENT, "egress") || entry_has(entry, FIELD_EVENT, "request") ||
           (entry_has(entry, FIELD_EVENT, "close") && entry->fields[FIELD_HOST].length > 0);
}

static void count_request(struct tally_row *row, const struct audit_entry *entry, bool is_refused,
                          uint64_t times)
{
    row->requests += times;
    if (is_refused)
        row->requests_denied += times;
    else if (entry_has(entry, FIELD_WOULD_DENY, "true"))
        row->requests_would_deny += times;
    else if (entry_has(entry, FIELD_GRANT, "allow_temporary") || entry_has(entry, FIELD_GRANT, "allow_once"))
        row->requests_temporary += times;
}

static void count_connection(struct tally_row *row, const struct audit_entry *entry, uint64_t times)
{
    bool is_allowed = entry_decides(entry, "allow");

    if (entry_decides(entry, "deny"))
        row->denied += times;
    if (entry_is_cut(entry))
        row->cut += times;
    if (is_allowed)
        row->allowed += times;
    if (is_allowed && entry_has(entry, FIELD_WOULD_DENY, "true"))
        row->would_deny += times;
    if (is_allowed && entry_has(entry, FIELD_GRANT, "allow_temporary"))
        row->temporary += times;
}

void tally_count(struct tally_row *row, const struct audit_entry *entry, uint64_t times)
{
    bool is_refused = entry_decides(entry, "deny") || entry_is_cut(entry);
    enum reason reason = is_refused ? reason_named(entry->fields[FIELD_REASON]) : REASON_NONE;

    if (entry_has(entry, FIELD_EVENT, "request"))
        count_request(row, entry, is_refused, times);
    else
        count_connection(row, entry, times);
    row->has_other_reasons |= reason && row->remark && row->remark != reason_facts(reason)->word;
    row->remark = reason ? reason_facts(reason)->word : row->remark;
}

struct tally_row *tally_add_many(struct tally *tally, struct slice key, const struct audit_entry *entry,
                                 uint64_t times)
{
    struct tally_row *row = find_row(tally, key, !entry_decides(entry, "deny"));

    tally_count(row, entry, times);
    return row;
}

struct tally_row *tally_add(struct tally *tally, struct slice key, const struct audit_entry *entry)
{
    struct tally_row *row = tally_add_many(tally, key, entry, 1);
    struct timestamp time = timestamp_of(entry->fields[FIELD_TIME]);

    if (!entry_has(entry, FIELD_EVENT, "request")) { /* whose bytes are in its connection's `close` too */
        row->bytes_up += entry_number(entry, FIELD_BYTES_UP);
        row->bytes_down += entry_number(entry, FIELD_BYTES_DOWN);
    }
    if (!row->first.text[0] || strcmp(time.text, row->first.text) < 0)
        row->first = time;
    if (strcmp(time.text, row->last.text) > 0)
        row->last = time;
    return row;
}

static void gather(const void *node, VISIT visit, void *closure)
{
    const struct tally_row ***end = closure;

    if (visit == postorder || visit == leaf)
        *(*end)++ = *(const struct tally_row *const *)node;
}

static int compare_by(const void *one, const void *other, void *order)
{
    return (*(tally_order **)order)(*(const struct tally_row *const *)one,
                                    *(const struct tally_row *const *)other);
}

const struct tally_row **tally_sorted(const struct tally *tally, tally_order *order)
{
    const struct tally_row **rows = calloc(tally->count + 1, sizeof(struct tally_row *));
    const struct tally_row **end = rows;

    INVARIANT(rows != NULL);
    twalk_r(tally->tree, gather, &end);
    qsort_r(rows, tally->count, sizeof(struct tally_row *), compare_by, &order);
    return rows;
}

void tally_free(struct tally *tally)
{
    tdestroy(tally->tree, free);
    *tally = (struct tally){0};
}
