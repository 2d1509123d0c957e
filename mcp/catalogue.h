/*
 * The tools and their parameters, as one table: `tools/list` shows it, and arguments are checked against it.
 */
#pragma once

#include <jansson.h>

enum tool {
    TOOL_RUN,
    TOOL_READ,
    TOOL_WRITE,
    TOOL_LIST,
    TOOL_COUNT
};

/* TOOL_COUNT if there is none. */
enum tool catalogue_find(const json_t *name);

json_t *catalogue_describe(void);

/* What is wrong with them, as a string, or NULL. A null counts as absent, as models send those. */
json_t *catalogue_check(enum tool tool, json_t *arguments);
