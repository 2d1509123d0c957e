/* The types of the keys that hold a sandbox's lists. All but the last two are in the arena. */
#pragma once

#include "config/key.h"

extern const struct key_type type_texts;       /* struct string_list */
extern const struct key_type type_environment; /* struct string_list, of NAME=VALUE */
extern const struct key_type type_mounts;      /* struct mount_settings */
extern const struct key_type type_tmpfs;       /* the same, from a flag like DST:SIZE */
extern const struct key_type type_word_set;    /* a bool for each of `words` */
extern const struct key_type type_ports;       /* struct port_settings */
extern const struct key_type type_command;     /* struct string_list, in order */
extern const struct key_type type_labels;      /* struct string_list, of NAME=VALUE */
