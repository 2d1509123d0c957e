/* Reads the keys of one block of the table, and of the blocks within it. */
#pragma once

#include "config/keys.h"

#define BLOCK_KEYS_MAX 48

/* The keys of a block, in the table's order. */
struct block {
    const struct key *keys[BLOCK_KEYS_MAX];
    const char *names[BLOCK_KEYS_MAX + 1]; /* and then NULL */
    size_t count;
};

/* `name` is NULL for the top of the file. */
struct block block_named(const char *name);

/* Does nothing if the key is absent, or if the configuration has no place for it. */
void block_read_key(struct config *config, const struct key *key, const struct config_field *field,
                    struct configuration *configuration);

/* For a word like "blocked_domains": the list of the `network` block that it stands for, or NULL. */
const char *block_list_meant_by(struct slice word);
