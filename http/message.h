/* Gathers one small HTTP message whole, as the gateway and its clients exchange them. */
#pragma once

#include "http/chunked.h"
#include "http/head.h"
#include "http/scan.h"

#define HTTP_MESSAGE_HEAD_MAX (16 * KIB)

enum http_message_state {
    HTTP_MESSAGE_IN_HEAD,
    HTTP_MESSAGE_AFTER_HEAD, /* parse `head`, and call http_message_expect */
    HTTP_MESSAGE_IN_BODY,
    HTTP_MESSAGE_WHOLE,
    HTTP_MESSAGE_MALFORMED,
    HTTP_MESSAGE_TOO_LARGE,
};

/* Set `body_limit`, and leave the rest zero. */
struct http_message {
    size_t body_limit;
    enum http_message_state state;
    struct slice head;
    struct writer body;

    struct writer front; /* the head, and what came with it */
    struct http_scan scan;
    struct http_body framing;
    struct http_chunked chunked;
};

/* No bytes is the end of the stream. Whatever follows the message is ignored. */
void http_message_add(struct http_message *message, struct slice bytes);

void http_message_expect(struct http_message *message, struct http_body framing);
void http_message_free(struct http_message *message);
