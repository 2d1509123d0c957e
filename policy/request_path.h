/* The ways in which servers read a request's path, and the paths that no rule can judge. */
#pragma once

#include "base/slice.h"
#include "policy/reason.h"

#define REQUEST_PATH_MAX (8 * KIB) /* without the query */

/* A reading is a set of these. Every server decodes percent escapes once. */
enum {
    READING_SPLITS_ESCAPED_SLASH = 1, /* nginx does; npm's registry and GitLab do not */
    READING_DROPS_PARAMETERS = 2,     /* Java's servers ignore ";x" in a segment */
    READING_DECODES_TWICE = 4,        /* a proxy in front has decoded it already */
    READING_COUNT = 8,
};

/* Each decoded segment, and a NUL after it. "/a/" has two segments, of which the second is empty. */
struct path_segments {
    size_t length;
    char bytes[REQUEST_PATH_MAX + 1];
};

/* The path alone. */
struct slice request_path_without_query(struct slice target);

/* The members of a reading that can make a difference to this path. */
unsigned request_path_open_questions(struct slice path);

/* Every refusal is REASON_AMBIGUOUS_PATH. A path is sound if none of its readings is refused. */
MUST_USE struct refusal request_path_read(struct slice path, unsigned reading,
                                          struct path_segments *segments);
