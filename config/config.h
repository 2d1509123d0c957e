/*
 * Reads typed values from a YAML tree. Each function reports what is wrong and leaves its result alone, so
 * a caller reads on and looks at the problems once, at the end.
 */
#pragma once

#include "config/document.h"

/* Gives an environment variable's value, or NULL. */
typedef const char *config_variable_lookup(const char *name);

config_variable_lookup config_no_variables;
config_variable_lookup config_own_variable; /* of this process */

struct config {
    struct problems *problems;
    config_variable_lookup *lookup;
    bool is_literal; /* the values come from flags or from JSON, where "$NAME" and "010" are not special */
    bool skips_unset_variables; /* in `environment` */
    const char *folder;         /* where relative paths start; NULL for the working directory */
    size_t visited;             /* merge keys can make a small file stand for a huge one */
    struct problems *warnings;  /* for what is valid and has no effect; NULL if nobody would read them */
};

/* A key and its value. `value` is NULL if the key is absent; the functions below then do nothing. */
struct config_field {
    const char *name;
    const struct node *key;
    const struct node *value;
    const struct node *owner; /* the mapping in which the key stands, which may be a merged one */
};

/* Called for each key that is not among the names. */
typedef void config_unknown_key_handler(struct config *config, const struct config_field *unknown_key,
                                        const char *const *names);

/* The usual config_unknown_key_handler: reports the key, with the nearest right one. */
void config_refuse_unknown_key(struct config *config, const struct config_field *unknown_key,
                               const char *const *names);

/* Fills `found[i]` for each of `names`, which ends with NULL. Follows "<<"; a repeated key is a mistake. */
void config_block(struct config *config, const struct config_field *block, const char *const *names,
                  struct config_field *found, config_unknown_key_handler *on_unknown_key);

/* Whether it is there, and not blank. */
bool config_is_given(const struct config_field *field);

/* Whether it is there with nothing in it, as a template leaves it when a variable is not set. */
bool config_is_blank(const struct config_field *field);

/* For a value without which a restriction would be lost. An explicit null is only warned of. */
bool config_refuse_blank(struct config *config, const struct config_field *field);

/* A scalar, trimmed, with "$NAME" replaced by that variable. False if it is absent, blank or wrong. */
MUST_USE bool config_text(struct config *config, const struct config_field *field, struct slice *text);

/* The index of the value among `words`, whatever its case; else `otherwise`. */
unsigned config_word(struct config *config, const struct config_field *field, const char *const *words,
                     unsigned otherwise);

void config_boolean(struct config *config, const struct config_field *field, bool *flag);
void config_number(struct config *config, const struct config_field *field, uint32_t minimum,
                   uint32_t maximum, uint32_t *number);

/* A count of bytes, with or without a unit: 500, 20 kB, 10 MiB. As in Docker, 2g is 2 GiB. */
void config_size(struct config *config, const struct config_field *field, uint64_t *bytes);

/* A time, in seconds or with a unit: 90, 90s, 15m, 2h, 1d. */
void config_seconds(struct config *config, const struct config_field *field, uint32_t *seconds);

/* Whether it is "~", or starts with "~/". */
bool config_is_in_home(struct slice path);

/* In the arena. A path starts from `config->folder`, or with "~/" from the home folder. */
const char *config_path(const struct config *config, struct slice path);

/* The first item of a list, or NULL. */
const struct node *config_list(struct config *config, const struct config_field *field);
