/* Heads and bodies on a wire that speaks HTTP/1, in either direction. The peer's framing never goes on. */
#pragma once

#include "http/chunked.h"
#include "http/scan.h"
#include "proxy/inspection/exchange.h"

/* All zeros is before a head. */
struct http1_reader {
    struct http_scan scan;
    bool is_in_body;
    struct http_body left;
    struct http_chunked chunked;
    struct buffer trailers;
};

/*
 * Reads once, unless the inbox has a whole head already. `head` stays empty until it does, and is valid until
 * http1_begin_body.
 */
MUST_USE struct refusal http1_read_head(struct wire *wire, struct http1_reader *reader, struct slice *head);

void http1_begin_body(struct wire *wire, struct http1_reader *reader, struct http_body framing);

enum http1_progress {
    HTTP1_GOES_ON,
    HTTP1_DONE,
    HTTP1_MALFORMED,
    HTTP1_CUT_SHORT,
    HTTP1_REFUSED, /* the exchange has failed over it */
};

/* Reads at most once, and only if the body has room. What follows the body stays in the inbox. */
MUST_USE enum http1_progress http1_read_body(struct wire *wire, struct http1_reader *reader,
                                             struct exchange *exchange, struct body *body);

/* Queues what is ready, if the wire has room. True when that was the last, and then it must not be called
 * again. */
MUST_USE bool http1_write_body(struct wire *wire, enum http_framing framing, struct exchange *exchange,
                               struct body *body);

void http1_reader_free(struct wire *wire, struct http1_reader *reader);
