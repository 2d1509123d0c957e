#pragma once

#include "base/list.h"
#include "policy/hostname.h"
#include "system/inside_link.h"

/*
 * The names that a sandbox has looked up, and their synthetic addresses.
 *
 * No address is ever given twice. So an address leads to the name that it was given for, or to none. Each
 * rank has its own share of the addresses and of the table, so a flood of names forgets only names of their
 * rank.
 */

#define NAME_TABLE_RANK_MAX 4096 /* names. After that, the one that has been unused longest is forgotten. */

enum name_rank {
    RANK_UNLISTED,
    RANK_COVERED, /* by a wildcard, a grant or learning: a sandbox can make up any number of these too */
    RANK_LISTED,  /* by its exact name */
    RANK_SERVICE,
    RANK_COUNT
};

struct name_table {
    const struct inside_plan *plan;
    uint32_t share; /* of the addresses, for each rank */
    uint32_t start; /* within a share */
    void *by_name;
    void *by_address;
    struct {
        struct link names; /* the last used comes last */
        size_t count;
        uint32_t given;
    } ranks[RANK_COUNT];
};

/* With a random `start`, an address from before a restart is unlikely to be in use again. */
void name_table_init(struct name_table *table, const struct inside_plan *plan, uint32_t start);

/* The name's address, or the exhausted one. A name's rank only ever rises. */
struct in_addr name_table_address(struct name_table *table, const struct hostname *name, enum name_rank rank);

/* False if no name has this address. */
MUST_USE bool name_table_find(struct name_table *table, struct in_addr address, struct hostname *name);

/* Safe for all zeros. */
void name_table_free(struct name_table *table);
