/* What jansson lacks: members with a default, and strings that need not be UTF-8. */
#pragma once

#include "base/slice.h"
#include "base/string_list.h"

#include <jansson.h>

/* As json_loadb, for a process that goes on when memory runs out. NULL on any failure. */
json_t *json_parse(struct slice text, size_t flags);

/* A member of an object as a string; "" if there is none. */
const char *json_text(const json_t *object, const char *key);

/* A member as an integer; 0 if there is none. */
json_int_t json_number_at(const json_t *object, const char *key);

/* Takes over both. Returns the array with the item; or NULL, if either was NULL or memory has run out. */
MUST_USE json_t *json_append_or_fail(json_t *array, json_t *item);

/* An array of the strings, and back. The second copies them to the arena, and passes over other values. */
json_t *json_from_strings(struct string_list list);
struct string_list json_to_strings(const json_t *array);

/* A string with U+FFFD for each byte that is not UTF-8. */
json_t *json_from_any_text(struct slice bytes);

/* The same between entries like NAME=VALUE and an object. */
json_t *json_from_entries(struct string_list entries);
struct string_list json_to_entries(json_t *object);

/* A path or an argument may hold any byte, so these percent-encode it. The second gives "" for a malformed
 * one. */
json_t *json_from_bytes(const char *bytes);
const char *json_to_bytes(const json_t *string);
