/*
 * The table of keys: each key of the policy file, and each option of a sandbox, is declared once, in keys.c.
 * From there come its reading, flag, help, digest, way over the channel and JSON Schema.
 */
#pragma once

#include "base/error.h"
#include "config/key.h"
#include "config/settings.h"

#define KEYS_MAX 96

extern const struct key keys[];
extern const size_t key_count;

/* Where the values go. Set the first two, and leave the rest zero. */
struct configuration {
    struct policy *policy;      /* from keys_init_policy */
    struct settings *settings;  /* zeroed; NULL to read only the policy */
    bool skips_unset_variables; /* in `environment`; may be set too */
    /* May be set too. It sees each policy file's bytes before they are read, and can refuse them. */
    bool (*check_file)(const char *path, struct slice bytes, struct error *error);
    struct string_list file_marks; /* see setting_marks.h: of the settings before any flag */
    bool is_given[KEYS_MAX];       /* by the file or a flag, in the table's order */
    bool is_under_sandbox;         /* the file has its keys where DeerFlow's has them */
};

/* `block` is NULL for the top of the file. */
bool keys_is_in_block(const struct key *key, const char *block);

/* Both are for keys that exist. */
const struct key *keys_find(const char *block, const char *name);
const struct key *keys_find_flag(const char *flag);

bool keys_is_given(const struct configuration *configuration, const char *block, const char *name);

/* NULL if the configuration has no place for it. */
void *keys_value(const struct key *key, const struct configuration *configuration);

/* The defaults, which allow nothing. */
void keys_init_policy(struct policy *policy);
void keys_free_policy(struct policy *policy);

/* Whether it counts in a digest, and crosses the channel. */
bool keys_counts(const struct key *key, const void *value);

/* Describes each key that counts, in the table's order. `settings` may be NULL. */
void keys_describe(const struct policy *policy, const struct settings *settings, struct key_sink *sink);
