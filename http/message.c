#include "http/message.h"

static enum http_message_state add_to_head(struct http_message *message, struct slice bytes)
{
    if (!writer_grow(&message->front, bytes.length))
        return HTTP_MESSAGE_TOO_LARGE;
    writer_slice(&message->front, bytes);

    struct slice all = writer_result(&message->front);
    if (http_scan_head(&message->scan, slice_first(all, HTTP_MESSAGE_HEAD_MAX), &message->head).reason)
        return HTTP_MESSAGE_MALFORMED;
    if (message->head.length > 0)
        return HTTP_MESSAGE_AFTER_HEAD;
    return all.length < HTTP_MESSAGE_HEAD_MAX ? HTTP_MESSAGE_IN_HEAD : HTTP_MESSAGE_TOO_LARGE;
}

static enum http_message_state add_to_body(struct http_message *message, struct slice bytes)
{
    struct writer *body = &message->body;
    bool is_whole = false;

    if (message->framing.length > message->body_limit || !writer_grow(body, bytes.length))
        return HTTP_MESSAGE_TOO_LARGE;
    if (message->framing.framing == HTTP_CHUNKED) {
        enum http_chunked_status status = http_chunked_decode(&message->chunked, bytes, body);
        if (status == HTTP_CHUNKED_MALFORMED)
            return HTTP_MESSAGE_MALFORMED;
        is_whole = status == HTTP_CHUNKED_DONE;
    } else if (message->framing.framing == HTTP_BY_LENGTH) {
        writer_slice(body, slice_first(bytes, message->framing.length - body->length));
        is_whole = body->length == message->framing.length;
    } else {
        writer_slice(body, bytes);
    }
    if (body->length > message->body_limit)
        return HTTP_MESSAGE_TOO_LARGE;
    return is_whole ? HTTP_MESSAGE_WHOLE : HTTP_MESSAGE_IN_BODY;
}

void http_message_add(struct http_message *message, struct slice bytes)
{
    bool is_in_body = message->state == HTTP_MESSAGE_IN_BODY;

    if (!is_in_body && message->state != HTTP_MESSAGE_IN_HEAD)
        return;
    if (bytes.length > 0)
        message->state = is_in_body ? add_to_body(message, bytes) : add_to_head(message, bytes);
    else if (is_in_body && message->framing.framing == HTTP_UNTIL_CLOSE)
        message->state = HTTP_MESSAGE_WHOLE;
    else
        message->state = HTTP_MESSAGE_MALFORMED;
}

void http_message_expect(struct http_message *message, struct http_body framing)
{
    message->framing = framing;
    message->state = add_to_body(message, slice_after(writer_result(&message->front), message->scan.scanned));
}

void http_message_free(struct http_message *message)
{
    free(message->front.data);
    free(message->body.data);
    *message = (struct http_message){0};
}
