/* The method and the path that a person is asked about, and that a grant for a request covers. */
#pragma once

#include "policy/request_pattern.h"

#define REQUEST_LINE_PATH_MAX 512

/* All zeros is none, for what concerns a whole host. Both parts are printable ASCII without quotes or spaces.
 */
struct request_line {
    char method[REQUEST_METHOD_MAX + 1];
    char path[REQUEST_LINE_PATH_MAX + 1]; /* without the query */
};

/* False if a part is empty, too long, or has a byte that a request line cannot. A quote is percent-encoded.
 */
MUST_USE bool request_line_make(struct slice method, struct slice path, struct request_line *line);

/* NULL stands for none. */
bool request_line_equals(const struct request_line *one, const struct request_line *other);
