/*
 * The earlier parts of a rotated log. In the store, NAME.jsonl becomes NAME.1.jsonl, then NAME.2.jsonl.
 * Elsewhere it becomes NAME.part-1.jsonl, so that no file of the operator's is taken for a part.
 */
#pragma once

#include "base/string_list.h"

/* In the arena. */
struct log_parts {
    struct string_list paths; /* oldest first */
    const char *next;         /* the path of the part that follows them */
};

/* `path` is absolute. If its name has no extension, the number goes at the end. */
struct log_parts log_parts_list(const char *path);
