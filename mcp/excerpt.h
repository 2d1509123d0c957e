/* The start and the end of a command's output, however long it is. */
#pragma once

#include "base/slice.h"

#include <jansson.h>

#define EXCERPT_HALF (16 * KIB)

/* All zeros is empty. */
struct excerpt {
    uint64_t length; /* of all that was added */
    char head[EXCERPT_HALF];
    char tail[EXCERPT_HALF]; /* a ring */
};

void excerpt_add(struct excerpt *excerpt, struct slice bytes);
bool excerpt_is_cut(const struct excerpt *excerpt);

/* With a mark where it is cut, and U+FFFD for what is not UTF-8. */
json_t *excerpt_text(const struct excerpt *excerpt);
