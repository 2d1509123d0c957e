/* What requests and responses share: header fields, the body's framing, and which fields are passed on. */
#pragma once

#include "base/writer.h"
#include "policy/reason.h"

#define HTTP_FIELDS_MAX 256
#define HTTP_CONNECTION_OPTIONS_MAX 32

/* How much longer a head can be once it is written afresh. */
#define HTTP_HEAD_GROWTH_MAX (1 * KIB)

enum http_framing {
    HTTP_BY_LENGTH,
    HTTP_CHUNKED,
    HTTP_UNTIL_CLOSE,
};

/* All zeros is no body. */
struct http_body {
    enum http_framing framing;
    uint64_t length;
};

struct http_field {
    struct slice name;
    struct slice value;
};

/* Its slices point into the bytes that were parsed. */
struct http_head {
    bool has_length;
    bool is_chunked;
    uint64_t length;
    size_t option_count;
    struct slice options[HTTP_CONNECTION_OPTIONS_MAX]; /* what Connection lists */
    size_t field_count;
    struct http_field fields[HTTP_FIELDS_MAX];
};

enum http_direction {
    HTTP_HEAD_OF_REQUEST,
    HTTP_HEAD_OF_RESPONSE,
};

/* Takes a head from http_scan_head. It does not look at a request line. */
MUST_USE struct refusal http_head_parse(struct slice bytes, enum http_direction direction,
                                        struct http_head *head);

/* The first line, without its end. */
struct slice http_head_start_line(struct slice bytes);

/* Takes only HTTP/1. A later minor version counts as 1.1 (RFC 9110, section 2.5). */
MUST_USE bool http_head_parse_version(struct slice text, bool *is_1_0);

/* How many fields have this name; `value` gets the last one's. */
size_t http_head_find(const struct http_head *head, const char *name, struct slice *value);

bool http_head_says_close(const struct http_head *head);

/* Whether the head asks for, or agrees to, an upgrade to WebSocket. */
bool http_head_is_websocket(const struct http_head *head);

/* Whether a field of this name is end-to-end, and not Host or the framing. `head` may be NULL. */
bool http_head_passes_on(const struct http_head *head, struct slice name);

/* Writes the end-to-end fields. Host and the framing are left to the caller. */
void http_head_write_fields(const struct http_head *head, struct writer *writer);

void http_head_write_framing(struct http_body body, struct writer *writer);

/* Writes our own Connection field and the blank line. */
void http_head_write_end(bool is_websocket, struct writer *writer);
