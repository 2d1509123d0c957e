/* Reads and edits git's config files, as git-config(1) describes them. It follows no include. */
#pragma once

#include <jansson.h>

#include "base/slice.h"
#include "base/string_list.h"

#define GIT_CONFIG_SIZE_MAX (4 * MIB)

/*
 * An object with an array of strings for each key, which need not be UTF-8. Keys are as `git config --list`
 * prints them, and one without a value has "true". NULL if git would refuse the text.
 */
json_t *git_config_parse(struct slice text);

/* A key's last value, or "". */
const char *git_config_value(const json_t *config, const char *key);

/* In the arena. `changes` has the same form; an empty array removes its key. All else in the text stays as it
 * is. */
const char *git_config_edit(struct slice text, json_t *changes);

/* A key's parts. */
struct git_config_key {
    struct slice section;
    struct slice subsection; /* NULL data if there is none */
    struct slice name;
};

struct git_config_key git_config_split(const char *key);
