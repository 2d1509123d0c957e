#include "policy/ruleset.h"

#include <string.h>

/* "*.example.com" is filed under ".example.com": a suffix of the names that it covers, and equal to none. */
static const char *key_of(const struct ruleset_entry *entry)
{
    return entry->text[0] == '*' ? entry->text + 1 : entry->text;
}

/* The hash spares a probe, and a larger table, the cache misses of reading entries. */
struct ruleset_slot {
    uint32_t hash;
    uint32_t number; /* of the entry, from 1; 0 in a free slot */
};

/* Open addressing. The table is never more than half full, so a probe ends. */
static struct ruleset_slot *find_slot(const struct ruleset *set, struct slice key, uint32_t hash)
{
    for (size_t index = hash;; index++) {
        struct ruleset_slot *slot = &set->slots[index & (set->slot_count - 1)];
        if (!slot->number ||
            (slot->hash == hash && slice_equals(key, key_of(set->entries[slot->number - 1]))))
            return slot;
    }
}

static bool grow(struct ruleset *set)
{
    size_t count = set->slot_count ? 2 * set->slot_count : 32;
    struct ruleset_entry **entries = reallocarray(set->entries, count / 2, sizeof(struct ruleset_entry *));
    struct ruleset_slot *slots = entries ? calloc(count, sizeof *slots) : NULL;

    set->entries = entries ? entries : set->entries;
    if (!slots)
        return false;
    for (size_t i = 0; i < set->slot_count; i++) {
        if (!set->slots[i].number)
            continue;
        size_t index = set->slots[i].hash;
        while (slots[index & (count - 1)].number)
            index++;
        slots[index & (count - 1)] = set->slots[i];
    }
    free(set->slots);
    set->slots = slots;
    set->slot_count = count;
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
    entry->file = NULL;
    entry->line = line;
    memcpy(entry->text, prefix.data, prefix.length);
    memcpy(entry->text + prefix.length, rule->name.text, (size_t)rule->name.length + 1);

    struct slice key = slice_of(key_of(entry));
    uint32_t hash = slice_hash(key);
    struct ruleset_slot *slot = find_slot(set, key, hash);
    if (slot->number) {
        free(entry);
    } else {
        set->entries[set->count++] = entry;
        *slot = (struct ruleset_slot){hash, (uint32_t)set->count};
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
        struct slice key = slice_after(hostname_slice(name), start);
        uint32_t number = find_slot(set, key, slice_hash(key))->number;
        if (number)
            return set->entries[number - 1];
    }
    return NULL;
}

bool ruleset_sample(const struct ruleset_entry *rule, struct hostname *name)
{
    char sample[HOSTNAME_MAX + sizeof "*."];

    memcpy(sample, rule->text, strlen(rule->text) + 1);
    if (sample[0] == '*')
        sample[0] = '_';
    return hostname_parse(slice_of(sample), name) == HOSTNAME_VALID;
}

static int compare_texts(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

const char **ruleset_sorted(const struct ruleset *set)
{
    const char **texts = calloc(set->count + 1, sizeof *texts);

    if (!texts)
        return NULL;
    for (size_t i = 0; i < set->count; i++)
        texts[i] = set->entries[i]->text;
    qsort(texts, set->count, sizeof *texts, compare_texts);
    return texts;
}

json_t *ruleset_to_json(const struct ruleset *set, size_t most)
{
    const char **texts = ruleset_sorted(set);
    json_t *list =
        texts ? json_from_strings((struct string_list){texts, set->count < most ? set->count : most}) : NULL;

    free(texts);
    return list;
}

void ruleset_name_file(struct ruleset *set, const char *file)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->entries[i]->line && !set->entries[i]->file)
            set->entries[i]->file = file;
    }
}

void ruleset_free(struct ruleset *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->entries[i]);
    free(set->entries);
    free(set->slots);
    *set = (struct ruleset){0};
}
