/* A request head: parsed strictly, compared with its target, and written afresh for the origin. */
#pragma once

#include "http/head.h"
#include "policy/request_pattern.h"
#include "policy/target.h"

#define HTTP_METHOD_MAX REQUEST_METHOD_MAX

enum http_form {
    HTTP_FORM_CONNECT,  /* CONNECT name:443 */
    HTTP_FORM_ABSOLUTE, /* GET http://name/path */
    HTTP_FORM_ORIGIN,   /* GET /path, which has no target of its own */
};

/* What must be remembered of a request to pass its response on. */
struct http_expectation {
    bool is_head;
    bool is_1_0;
    bool wants_websocket;
};

/* Its slices point into the bytes that were parsed. */
struct http_request {
    struct slice method;
    enum http_form form;
    struct target target;
    bool had_user;     /* in its URL; it goes no further */
    struct slice path; /* with the query, and without the fragment */
    struct http_body body;
    struct http_expectation expectation;
    struct http_head head;
};

/* Takes a head from http_scan_head. Even after a refusal, `method` and `target` hold what was understood. */
MUST_USE struct refusal http_request_parse(struct slice bytes, struct http_request *request);

/* The request must name this host and port wherever it names one. `claimed` gets the host that differs. */
MUST_USE struct refusal http_request_check_host(const struct http_request *request, const char *host,
                                                uint16_t port, uint16_t usual_port, struct slice *claimed);

/* The same for the value of Host, or of HTTP/2's :authority. One without a port means `usual_port`. */
MUST_USE struct refusal http_request_check_authority(struct slice value, const char *host, uint16_t port,
                                                     uint16_t usual_port, struct slice *claimed);

/* For the parts of a request that has not come through http_request_parse. */
bool http_request_is_valid_method(struct slice method);
bool http_request_is_valid_path(struct slice path);

/* Writes a path and its query as they are sent: in ASCII, and from a slash. */
void http_request_write_target(struct slice path, struct writer *writer);

/* Writes the head in origin form, as the only request of its connection. */
void http_request_write(const struct http_request *request, const char *host, uint16_t port,
                        struct writer *writer);
