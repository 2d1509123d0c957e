#include "http/request.h"

#include "http/scan.h"

#include <string.h>

bool http_request_is_valid_path(struct slice path)
{
    for (size_t i = 0; i < path.length; i++) {
        uint8_t byte = (uint8_t)path.data[i];
        if (byte <= ' ' || byte == 0x7f)
            return false;
    }
    return true;
}

/* Some servers ignore a method's case, and these two change what the bytes after a head are. */
bool http_request_is_valid_method(struct slice method)
{
    for (size_t i = 0; i < method.length; i++) {
        if (!http_scan_is_token(method.data[i]))
            return false;
    }
    return method.length <= HTTP_METHOD_MAX &&
           slice_equals_nocase(method, "CONNECT") == slice_equals(method, "CONNECT") &&
           slice_equals_nocase(method, "HEAD") == slice_equals(method, "HEAD");
}

/* wget and Java leave "user:password@" in. It stays, and is refused, where parsers would find another host.
 */
static struct slice without_user(struct slice authority)
{
    struct slice host = authority;
    struct slice user = slice_cut(&host, '@');
    bool is_plain = http_request_is_valid_path(user) && slice_span_until(user, "\\[]") == user.length;

    return user.length < authority.length && is_plain && !slice_has(host, '@') ? host : authority;
}

/* llhttp barely looks at an authority, so the target is checked here. */
static struct refusal parse_target(struct slice text, struct http_request *request)
{
    struct url url;

    if (slice_equals(request->method, "CONNECT")) {
        request->form = HTTP_FORM_CONNECT;
        if (slice_span_until(text, "/?#") < text.length)
            return refusal_of(REASON_BAD_REQUEST, "CONNECT takes name:port, not a URL or a path");
        return target_parse(text, 0, &request->target);
    }
    if (slice_starts_with(text, "/") ||
        (slice_equals(text, "*") && slice_equals(request->method, "OPTIONS"))) {
        request->form = HTTP_FORM_ORIGIN;
        request->path = text;
        return NO_REFUSAL;
    }
    if (!target_split_url(text, &url))
        return refusal_of(REASON_BAD_REQUEST, "the target is not an http:// URL");
    request->form = HTTP_FORM_ABSOLUTE;
    request->path = url.rest;

    bool is_https = slice_equals_nocase(url.scheme, "https");
    struct slice authority = without_user(url.authority);
    request->had_user = authority.length < url.authority.length;
    struct refusal refusal = target_parse(authority, is_https ? PORT_HTTPS : PORT_HTTP, &request->target);
    if (is_https)
        return refusal_of(REASON_BAD_REQUEST,
                          "an https:// URL needs CONNECT, and is never sent on in clear text");
    if (!slice_equals_nocase(url.scheme, "http"))
        return refusal_of(REASON_BAD_REQUEST, "the target is not an http:// URL");
    return refusal;
}

static struct refusal parse_request_line(struct slice line, struct http_request *request)
{
    struct slice method = slice_cut(&line, ' ');
    struct slice target = slice_cut(&line, ' ');

    if (!http_request_is_valid_method(method))
        return refusal_of(REASON_BAD_REQUEST, "the method is not valid");
    request->method = method;
    request->expectation.is_head = slice_equals(method, "HEAD");
    if (slice_has(line, ' '))
        return refusal_of(REASON_BAD_REQUEST, "the request line has a stray space: in a URL, write %20");
    if (!http_head_parse_version(line, &request->expectation.is_1_0))
        return refusal_of(REASON_BAD_REQUEST, "the request line is not METHOD TARGET HTTP/1.1");

    struct refusal refusal = parse_target(target, request);
    if (!refusal.reason && !http_request_is_valid_path(request->path))
        return refusal_of(REASON_BAD_REQUEST, "the path has a character that must be percent-encoded");
    request->path = slice_first(request->path, slice_span_until(request->path, "#")); /* only the client's */
    return refusal;
}

static bool is_host_confirmed(const struct http_request *request)
{
    return !http_request_check_host(request, target_host_text(&request->target).text, request->target.port,
                                    PORT_HTTP, &(struct slice){0})
                .reason;
}

struct refusal http_request_parse(struct slice bytes, struct http_request *request)
{
    request->method = request->path = slice_of("");
    request->target = (struct target){.written = slice_of("")};
    request->expectation = (struct http_expectation){0};
    request->had_user = false;

    struct refusal refusal = parse_request_line(http_head_start_line(bytes), request);
    if (!refusal.reason)
        refusal = http_head_parse(bytes, HTTP_HEAD_OF_REQUEST, &request->head);
    if (refusal.reason)
        return refusal;

    const struct http_head *head = &request->head;
    bool has_body = head->is_chunked || head->length > 0;
    if (has_body && request->form == HTTP_FORM_CONNECT)
        return refusal_of(REASON_BAD_REQUEST, "CONNECT cannot have a body");
    if (request->had_user && !is_host_confirmed(request))
        return refusal_of(REASON_BAD_REQUEST, "the URL has a user name, and the Host header is not its host");
    if (head->is_chunked && request->expectation.is_1_0)
        return refusal_of(REASON_BAD_REQUEST, "HTTP/1.0 has no chunked bodies");
    request->body = (struct http_body){head->is_chunked ? HTTP_CHUNKED : HTTP_BY_LENGTH, head->length};
    request->expectation.wants_websocket = slice_equals(request->method, "GET") && !has_body &&
                                           !request->expectation.is_1_0 && http_head_is_websocket(head);
    return NO_REFUSAL;
}

static struct refusal compare(const struct target *named, const char *host, uint16_t port,
                              struct slice *claimed)
{
    if (strcmp(target_host_text(named).text, host) == 0 && named->port == port)
        return NO_REFUSAL;
    *claimed = named->written;
    return refusal_of(REASON_HOST_MISMATCH, NULL);
}

struct refusal http_request_check_authority(struct slice value, const char *host, uint16_t port,
                                            uint16_t usual_port, struct slice *claimed)
{
    struct target named;

    if (slice_span_until(value, "/?#") < value.length ||
        target_parse(value, usual_port, &named).reason != REASON_NONE)
        return refusal_of(REASON_HOST_MISMATCH, "the Host header is not a host name");

    struct refusal refusal = compare(&named, host, port, claimed);
    if (refusal.reason)
        *claimed = value; /* with its port, which may be all that differs */
    return refusal;
}

struct refusal http_request_check_host(const struct http_request *request, const char *host, uint16_t port,
                                       uint16_t usual_port, struct slice *claimed)
{
    struct slice value;
    size_t count = http_head_find(&request->head, "host", &value);

    if (request->form == HTTP_FORM_CONNECT)
        return refusal_of(REASON_BAD_REQUEST, "a tunnel cannot carry another CONNECT");
    if (request->form == HTTP_FORM_ABSOLUTE) {
        struct refusal refusal = compare(&request->target, host, port, claimed);
        if (refusal.reason)
            return refusal;
    }
    if (count == 0 && request->expectation.is_1_0)
        return NO_REFUSAL;
    if (count != 1)
        return refusal_of(REASON_BAD_REQUEST, "a request needs exactly one Host header");
    return http_request_check_authority(value, host, port, usual_port, claimed);
}

/* curl sends UTF-8 as it is, and some servers would take a part of it for a space. */
void http_request_write_target(struct slice path, struct writer *writer)
{
    if (!slice_starts_with(path, "/") && !slice_equals(path, "*"))
        writer_char(writer, '/');
    for (size_t i = 0; i < path.length; i++) {
        if ((uint8_t)path.data[i] > 0x7f)
            writer_format(writer, "%%%02X", (uint8_t)path.data[i]);
        else
            writer_char(writer, path.data[i]);
    }
}

void http_request_write(const struct http_request *request, const char *host, uint16_t port,
                        struct writer *writer)
{

    writer_slice(writer, request->method);
    writer_char(writer, ' ');
    http_request_write_target(request->path, writer);
    writer_text(writer, request->expectation.is_1_0 ? " HTTP/1.0\r\nHost: " : " HTTP/1.1\r\nHost: ");
    writer_text(writer, host);
    if (port != PORT_HTTP)
        writer_format(writer, ":%u", port);
    writer_text(writer, "\r\n");
    http_head_write_fields(&request->head, writer);
    if (request->head.is_chunked || request->head.has_length)
        http_head_write_framing(request->body, writer);
    http_head_write_end(request->expectation.wants_websocket, writer);
}
