#include "policy/ruleset.h"

#include <string.h>

/* "*.example.com" is filed under ".example.com": a suffix of the names that it covers, and equal to none. */
static const char *key_of(const struct ruleset_entry *entry)
{
    return entry->text[0] == '*' ? entry->text + 1 : entry->text;
}

/* Open addressing. The table is never more than half full, so a probe ends. */
static struct ruleset_entry **find_slot(const struct ruleset *set, struct slice key)
{
    size_t mask = set->slot_count - 1;
    size_t index = slice_hash(key) & mask;

    while (set->slots[index] && !slice_equals(key, key_of(set->slots[index])))
        index = (index + 1) & mask;
    return &set->slots[index];
}

static bool grow(struct ruleset *set)
{
    struct ruleset larger = {.slot_count = set->slot_count ? 2 * set->slot_count : 32, .count = set->count};

    larger.slots = calloc(larger.slot_count, sizeof(struct ruleset_entry *));
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < set->slot_count; i++) {
        if (set->slots[i])
            *find_slot(&larger, slice_of(key_of(set->slots[i]))) = set->slots[i];
    }
    free(set->slots);
    *set = larger;
    return true;
}

bool ruleset_add(struct ruleset *set, const struct rule *rule, uint32_t line)
{
    if (2 * (set->count + 1) > set->slot_count && !grow(set))
        return false;

    struct slice prefix = slice_of(rule->is_wildcard ? "*." : "");
    struct ruleset_entry *entry = malloc(sizeof *entry + prefix.length + rule->name.length + 1);
    if (!entry)
        return false;
    entry->line = line;
    memcpy(entry->text, prefix.data, prefix.length);
    memcpy(entry->text + prefix.length, rule->name.text, (size_t)rule->name.length + 1);

    struct ruleset_entry **slot = find_slot(set, slice_of(key_of(entry)));
    if (*slot) {
        free(entry);
    } else {
        *slot = entry;
        set->count++;
    }
    return true;
}

const struct ruleset_entry *ruleset_match(const struct ruleset *set, const struct hostname *name)
{
    if (set->count == 0)
        return NULL;
    for (size_t start = 0; start < name->length; start++) {
        if (start > 0 && name->text[start] != '.')
            continue;
        const struct ruleset_entry *entry = *find_slot(set, slice_after(hostname_slice(name), start));
        if (entry)
            return entry;
    }
    return NULL;
}

static int compare_texts(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

const char **ruleset_sorted(const struct ruleset *set)
{
    const char **texts = calloc(set->count + 1, sizeof *texts);
    size_t count = 0;

    if (!texts)
        return NULL;
    for (size_t i = 0; i < set->slot_count; i++) {
        if (set->slots[i])
            texts[count++] = set->slots[i]->text;
    }
    qsort(texts, count, sizeof *texts, compare_texts);
    return texts;
}

void ruleset_free(struct ruleset *set)
{
    for (size_t i = 0; i < set->slot_count; i++)
        free(set->slots[i]);
    free(set->slots);
    *set = (struct ruleset){0};
}
