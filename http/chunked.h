/* Reads a chunked body as it arrives, by the grammar of RFC 9112, section 7.1. */
#pragma once

#include "base/writer.h"

/* All zeros to begin with. */
struct http_chunked {
    uint64_t size;           /* of the chunk, and then what is left of it */
    uint32_t framing_length; /* since the last data */
    uint32_t place;          /* in the grammar */
};

enum http_chunked_status {
    HTTP_CHUNKED_MORE,
    HTTP_CHUNKED_DONE, /* whatever followed the body is ignored */
    HTTP_CHUNKED_MALFORMED,
};

struct http_chunked_part {
    enum http_chunked_status status;
    struct slice bytes;
    bool is_data;    /* or else framing */
    bool is_trailer; /* framing after the last chunk: the trailers' lines, and the blank one */
};

/* Takes the data, or the framing, that `input` starts with. */
MUST_USE struct http_chunked_part http_chunked_next(struct http_chunked *chunked, struct slice input);

/* Appends the data in `input` to `data`, which needs room for input.length bytes. The framing is dropped. */
MUST_USE enum http_chunked_status http_chunked_decode(struct http_chunked *chunked, struct slice input,
                                                      struct writer *data);
