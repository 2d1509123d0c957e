/* A list of strings, in the arena. It does not copy them. */
#pragma once

#include "base/arena.h"

/* All zeros is empty. Otherwise `items` ends with NULL, as an argv does. */
struct string_list {
    const char **items;
    size_t count;
};

#define STRING_LIST_ADD(list, ...) string_list_add_all(list, (const char *const[]){__VA_ARGS__, NULL})

/* `more` ends with NULL, or is NULL. */
void string_list_add_all(struct string_list *list, const char *const *more);

void string_list_add_once(struct string_list *list, const char *text);
bool string_list_has(struct string_list list, const char *text);

/* A copy, in byte order. */
struct string_list string_list_sorted(struct string_list list);

/* For entries like NAME=VALUE: the last value of this name, or NULL; and a copy with only the last of each.
 */
const char *string_list_value(struct string_list entries, const char *name);
struct string_list string_list_last_values(struct string_list entries);

char *string_list_join(struct string_list list, const char *separator);
