/*
 * Takes one secret header field out of each request on a connection, and passes all else on as it is.
 *
 * It never looks at the responses, so the server cannot steer it. Where the client's bytes are not requests
 * with one meaning, as after an upgrade, it cannot know what is a head. From there on it blots out the value
 * of each line that starts with the field's name.
 */
#pragma once

#include "http/chunked.h"

enum field_filter_state {
    FIELD_FILTER_IN_REQUEST_LINE,
    FIELD_FILTER_IN_FIELDS,
    FIELD_FILTER_IN_OFFERED_BODY, /* its first line, after Expect: the client may have skipped the body */
    FIELD_FILTER_IN_BODY,
    FIELD_FILTER_IN_CHUNKS,
    FIELD_FILTER_OPAQUE,
};

enum field_filter_blot {
    FIELD_FILTER_IN_NAME,
    FIELD_FILTER_IN_SECRET,
    FIELD_FILTER_AFTER_SECRET, /* a folded line would go on with it */
    FIELD_FILTER_IN_OTHER_LINE,
};

/* Set the first two, and leave the rest zero. */
struct field_filter {
    const char *name;
    bool removes_cookies; /* those of http/browser_access.h too, from each head */
    enum field_filter_state state;
    char line_end[sizeof " HTTP/1.1\r" - 1]; /* the last bytes of the present line */
    size_t line_length;
    size_t scanned; /* of the fields */
    uint64_t body_left;
    struct http_chunked chunked;
    enum field_filter_blot blot;
    size_t matched; /* of the name */
};

/*
 * Appends to `output`, which needs room for input.length bytes. Returns how much of the input it has used.
 * The rest is an unfinished head of less than HTTP_HEAD_MAX bytes, and the next input must start with it.
 */
size_t field_filter_pass(struct field_filter *filter, struct slice input, struct writer *output);

/* At the end of the stream: the next call uses all of its input. */
void field_filter_end(struct field_filter *filter);
