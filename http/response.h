/* A response head: parsed strictly, and written afresh for the client. */
#pragma once

#include "http/request.h"

enum http_response_kind {
    HTTP_INTERIM,   /* 1xx: another head follows */
    HTTP_WEBSOCKET, /* 101: the connection is now a tunnel */
    HTTP_FINAL,
};

/* Its slices point into the bytes that were parsed. */
struct http_response {
    enum http_response_kind kind;
    unsigned status;
    struct slice phrase;
    struct http_body body;
    struct http_head head;
};

/* Takes a head from http_scan_head. Every refusal is REASON_BAD_RESPONSE. */
MUST_USE struct refusal http_response_parse(struct slice bytes, struct http_expectation expectation,
                                            struct http_response *response);

/* For a response that has come without one, as in HTTP/2. Empty for a rare status. */
const char *http_response_usual_phrase(unsigned status);

/* An HTTP/1.0 client gets no interim response and no chunked framing. */
void http_response_write(const struct http_response *response, struct http_expectation expectation,
                         struct writer *writer);
