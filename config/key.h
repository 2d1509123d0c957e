/* What a row of the table of keys holds, and what a type of value must be able to do. */
#pragma once

#include "config/config.h"

/* In the order of --help. A command takes the flags of the groups up to one of them. */
enum key_group {
    GROUP_POLICY, /* its values are in struct policy; those of all others are in struct settings */
    GROUP_PRESETS,
    GROUP_NETWORK,
    GROUP_FILES,
    GROUP_LIMITS,
    GROUP_LOG,
    GROUP_ONE_COMMAND,
};

struct key {
    const char *block; /* the name of the block that it stands in; NULL at the top of the file */
    const char *name;  /* NULL if it is only a flag */
    enum key_group group;
    const struct key_type *type;
    size_t offset; /* of its value */
    const char *help;

    /* For the types that use them. */
    uint64_t initial;
    uint64_t minimum;
    uint64_t maximum;
    const char *const *words; /* ends with NULL */

    const char *flag;          /* without the dashes; NULL if it has none */
    const char *flag_argument; /* its name in --help */
    const char *flag_sets;     /* in the place of an argument: the value that the flag stands for */
    const char *flag_help;     /* if it differs */
    bool flag_is_single;       /* it cannot be given twice; otherwise lists add up, and the last value wins */

    /*
     * Set it if the default is no restriction at all. A blank value is then a mistake, and not just worth a
     * warning. For a list, a blank entry is the mistake, and a blank list gets the warning.
     */
    bool needs_value;
    bool may_be_null_in_deerflow; /* whose file must load unchanged */

    bool follows_network; /* it is read only beside the `network` block: elsewhere it is another program's */

    /*
     * A key counts in digests, and crosses the channel, only when its value is not the default. So a new key
     * changes no stored digest, and an older sidecar refuses only the policies that use it.
     */
    bool is_in_every_digest;   /* for the keys of the first release alone */
    const char *digest_name;   /* if that release used another */
    bool counts_once_resolved; /* the launcher counts what it leads to, such as a real path, and not its text
                                */
};

/* Takes the texts that describe a value. `suffix` tells parts of one value apart, and is mostly "". */
struct key_sink {
    void (*take)(struct key_sink *sink, const struct key *key, const char *suffix, const char *text);
    bool has_failed; /* memory has run out */
};

/* Readers report to `config->problems`. An operation that a type has no use for is NULL. */
struct key_type {
    size_t width; /* of a value that is one unsigned number; else 0, and the default is all zeros */
    bool is_list;

    /* From a file, or from the channel. */
    void (*read)(struct config *config, const struct key *key, const struct config_field *field, void *value);

    /* From a flag's argument. Without it, `read` takes the argument. */
    void (*read_flag)(struct config *config, const struct key *key, const char *text, void *value);

    /* The same texts for the same meaning, whatever the spelling and the order. None for a value that is
     * empty. */
    void (*describe)(const struct key *key, const void *value, struct key_sink *sink);

    /* What `read` reads back, for the keys of GROUP_POLICY. NULL when memory runs out. */
    json_t *(*to_json)(const struct key *key, const void *value);

    void (*release)(void *value);

    /* As JSON with ' for ". The row's help, words, bounds and default are added to it. */
    const char *schema;
};
