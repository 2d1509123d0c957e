/* The flags of the table of keys, and their help, for a command that takes a policy. */
#pragma once

#include "config/policy_source.h"
#include "program/flags.h"

/* Marks the place in a command's help where those flags are listed. */
#define KEY_FLAGS_HELP "\f"

/* What to give to flags_parse. Both are in the arena. */
struct key_flags {
    const struct flag *flags;
    const char *help;
};

/* Adds --config, and the flags of the groups up to `last`, to a command's own. They fill `source`. */
struct key_flags key_flags_add(const struct flag *own, const char *help, enum key_group last,
                               struct policy_source *source);
