/* How commands print: tables, JSON and colour. */
#pragma once

#include "base/string_list.h"

#include <jansson.h>

/* Whether standard output is a terminal, and NO_COLOR allows it. */
bool output_has_colour(void);

/* `cells` runs row by row, and starts with the headings. */
void output_table(struct string_list cells, size_t columns);

void output_json(const json_t *value);
