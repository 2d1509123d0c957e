/* Takes the data out of a chunked body as it arrives. Extensions and trailers are dropped. */
#pragma once

#include "base/writer.h"

struct http_chunked;

enum http_chunked_status {
    HTTP_CHUNKED_MORE,
    HTTP_CHUNKED_DONE, /* whatever followed the body is ignored */
    HTTP_CHUNKED_MALFORMED,
};

/* NULL when memory runs out. Release it with free(). */
struct http_chunked *http_chunked_new(void);

/* Appends the data in `input` to `data`, which needs room for input.length bytes. */
MUST_USE enum http_chunked_status http_chunked_decode(struct http_chunked *chunked, struct slice input,
                                                      struct writer *data);
