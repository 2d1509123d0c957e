#include "http/response.h"

#include "http/scan.h"

enum {
    SWITCHING_PROTOCOLS = 101,
    NO_CONTENT = 204,
    NOT_MODIFIED = 304
};

static bool has_control(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (!http_scan_is_text(text.data[i]))
            return true;
    }
    return false;
}

static bool parse_status_line(struct slice line, struct http_response *response)
{
    struct slice version = slice_cut(&line, ' ');
    struct slice code = slice_cut(&line, ' ');
    uint64_t status;
    bool is_1_0;

    if (!http_head_parse_version(version, &is_1_0) || code.length != 3 ||
        !slice_to_number(code, 999, &status))
        return false;
    response->status = (unsigned)status;
    response->phrase = line;
    return status >= 100 && !has_control(line);
}

static struct http_body declared_body(const struct http_head *head)
{
    if (head->has_length)
        return (struct http_body){HTTP_BY_LENGTH, head->length};
    return (struct http_body){head->is_chunked ? HTTP_CHUNKED : HTTP_UNTIL_CLOSE, 0};
}

struct refusal http_response_parse(struct slice bytes, struct http_expectation expectation,
                                   struct http_response *response)
{
    if (!parse_status_line(http_head_start_line(bytes), response))
        return refusal_of(REASON_BAD_RESPONSE, "the status line is malformed");
    struct refusal refusal = http_head_parse(bytes, HTTP_HEAD_OF_RESPONSE, &response->head);
    if (refusal.reason)
        return refusal_of(REASON_BAD_RESPONSE, reason_cause(refusal));

    if (response->status == SWITCHING_PROTOCOLS) {
        response->kind = HTTP_WEBSOCKET;
        response->body = (struct http_body){HTTP_UNTIL_CLOSE, 0};
        if (expectation.wants_websocket && http_head_is_websocket(&response->head))
            return NO_REFUSAL;
        return refusal_of(REASON_BAD_RESPONSE, "the host switched to a protocol that was not asked for");
    }
    /* RFC 9112, section 6.3: these have no body, whatever their fields say. */
    response->kind = response->status < 200 ? HTTP_INTERIM : HTTP_FINAL;
    bool is_bodiless = response->kind == HTTP_INTERIM || response->status == NO_CONTENT ||
                       response->status == NOT_MODIFIED || expectation.is_head;
    response->body = is_bodiless ? (struct http_body){0} : declared_body(&response->head);
    return NO_REFUSAL;
}

const char *http_response_usual_phrase(unsigned status)
{
    static const struct {
        unsigned status;
        const char *phrase;
    } phrases[] = {{100, "Continue"},          {200, "OK"},
                   {201, "Created"},           {202, "Accepted"},
                   {204, "No Content"},        {206, "Partial Content"},
                   {301, "Moved Permanently"}, {302, "Found"},
                   {304, "Not Modified"},      {400, "Bad Request"},
                   {401, "Unauthorized"},      {403, "Forbidden"},
                   {404, "Not Found"},         {409, "Conflict"},
                   {429, "Too Many Requests"}, {500, "Internal Server Error"},
                   {502, "Bad Gateway"},       {503, "Service Unavailable"},
                   {504, "Gateway Timeout"}};

    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (phrases[i].status == status)
            return phrases[i].phrase;
    }
    return "";
}

void http_response_write(const struct http_response *response, struct http_expectation expectation,
                         struct writer *writer)
{
    if (response->kind == HTTP_INTERIM && expectation.is_1_0)
        return;
    writer_format(writer, "HTTP/1.1 %u ", response->status);
    writer_slice(writer, response->phrase);
    writer_text(writer, "\r\n");
    http_head_write_fields(&response->head, writer);
    if (response->kind == HTTP_INTERIM) {
        writer_text(writer, "\r\n");
        return;
    }
    /* The answer to HEAD, and a 304, describe a body that they do not carry. */
    bool may_declare = response->kind == HTTP_FINAL && response->status != NO_CONTENT;
    if (may_declare && !(response->head.is_chunked && expectation.is_1_0))
        http_head_write_framing(declared_body(&response->head), writer);
    http_head_write_end(response->kind == HTTP_WEBSOCKET, writer);
}
