#include "proxy/inside/name_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct named_address {
    struct link in_rank;
    enum name_rank rank;
    struct in_addr address;
    const char *name; /* follows it in memory */
};

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const struct named_address *)one)->name, ((const struct named_address *)other)->name);
}

static int compare_addresses(const void *one, const void *other)
{
    return memcmp(&((const struct named_address *)one)->address,
                  &((const struct named_address *)other)->address, sizeof(struct in_addr));
}

/* The range's last address is its broadcast address. */
void name_table_init(struct name_table *table, const struct inside_plan *plan, uint32_t start)
{
    uint32_t share = ((UINT32_MAX >> plan->range_bits) - INSIDE_NAMES_OFFSET) / RANK_COUNT;

    *table = (struct name_table){plan, share, start % share};
    for (enum name_rank rank = 0; rank < RANK_COUNT; rank++)
        list_init(&table->ranks[rank].names);
}

static void leave_rank(struct name_table *table, struct named_address *entry)
{
    list_remove(&entry->in_rank);
    table->ranks[entry->rank].count--;
}

static void forget(struct name_table *table, struct named_address *entry)
{
    tdelete(entry, &table->by_name, compare_names);
    tdelete(entry, &table->by_address, compare_addresses);
    free(entry);
}

static void join_rank(struct name_table *table, struct named_address *entry, enum name_rank rank)
{
    if (table->ranks[rank].count == NAME_TABLE_RANK_MAX)
        forget(table, CONTAINER_OF(list_pop(&table->ranks[rank].names), struct named_address, in_rank));
    else
        table->ranks[rank].count++;
    entry->rank = rank;
    list_append(&table->ranks[rank].names, &entry->in_rank);
}

static void note_use(struct name_table *table, struct named_address *entry, enum name_rank rank)
{
    leave_rank(table, entry);
    join_rank(table, entry, rank > entry->rank ? rank : entry->rank);
}

static bool is_a_service(const struct inside_plan *plan, struct in_addr address)
{
    for (size_t i = 0; i < plan->service_count; i++) {
        if (plan->services[i].address.s_addr == address.s_addr)
            return true;
    }
    return false;
}

static bool take_address(struct name_table *table, enum name_rank rank, struct in_addr *address)
{
    while (table->ranks[rank].given < table->share) {
        uint32_t place = (table->start + table->ranks[rank].given++) % table->share;

        *address = inside_address(table->plan->range, INSIDE_NAMES_OFFSET + rank * table->share + place);
        if (!is_a_service(table->plan, *address))
            return true;
    }
    return false;
}

static struct named_address *add(struct name_table *table, const struct hostname *name, enum name_rank rank)
{
    struct in_addr address;
    struct named_address *entry =
        take_address(table, rank, &address) ? malloc(sizeof *entry + name->length + 1) : NULL;

    if (!entry)
        return NULL;
    *entry =
        (struct named_address){.address = address, .name = memcpy(entry + 1, name->text, name->length + 1U)};
    if (!tsearch(entry, &table->by_name, compare_names) ||
        !tsearch(entry, &table->by_address, compare_addresses)) {
        forget(table, entry);
        return NULL;
    }
    join_rank(table, entry, rank);
    return entry;
}

struct in_addr name_table_address(struct name_table *table, const struct hostname *name, enum name_rank rank)
{
    struct named_address **found =
        tfind(&(struct named_address){.name = name->text}, &table->by_name, compare_names);
    struct named_address *entry = found ? *found : add(table, name, rank);

    if (found)
        note_use(table, entry, rank);
    return entry ? entry->address : inside_address(table->plan->range, INSIDE_EXHAUSTED_OFFSET);
}

bool name_table_find(struct name_table *table, struct in_addr address, struct hostname *name)
{
    struct named_address **found =
        tfind(&(struct named_address){.address = address}, &table->by_address, compare_addresses);

    if (!found)
        return false;
    struct named_address *entry = *found;

    note_use(table, entry, entry->rank);
    return hostname_parse(slice_of(entry->name), name) == HOSTNAME_VALID;
}

static void keep(void *entry)
{
    (void)entry;
}

void name_table_free(struct name_table *table)
{
    tdestroy(table->by_address, keep);
    tdestroy(table->by_name, free);
    *table = (struct name_table){0};
}
