/*
 * A mark for each value of the keys outside `network`: the key's path, a space, and a digest of the value. A
 * reload cannot change those keys, and compares marks to find out whether its file asks for that.
 */
#pragma once

#include "config/settings.h"

/* In the arena. A default value has none, and each item of a list has its own. */
struct string_list setting_marks_of(const struct settings *settings);

/* The keys of the marks that `others` lacks, with commas. Empty if there are none. */
const char *setting_marks_keys_missing_from(struct string_list marks, struct string_list others);
