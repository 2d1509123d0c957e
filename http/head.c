#include "http/head.h"

#include <llhttp.h>

struct collector {
    struct http_head *head;
    struct http_field field;
    bool has_too_many;
    bool is_complete;
};

/* llhttp is given whole lines, so no name or value comes in pieces. */
static int on_name(llhttp_t *parser, const char *at, size_t length)
{
    struct collector *collector = parser->data;

    collector->field = (struct http_field){.name = {at, length}, .value = slice_of("")};
    return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length)
{
    struct collector *collector = parser->data;

    if (length > 0)
        collector->field.value = slice_trim((struct slice){at, length});
    return 0;
}

static int on_field_complete(llhttp_t *parser)
{
    struct collector *collector = parser->data;
    struct http_head *head = collector->head;

    collector->has_too_many = head->field_count == HTTP_FIELDS_MAX;
    if (collector->has_too_many)
        return -1;
    head->fields[head->field_count++] = collector->field;
    return 0;
}

static int on_head_complete(llhttp_t *parser)
{
    struct collector *collector = parser->data;

    collector->is_complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_header_value_complete = on_field_complete,
    .on_headers_complete = on_head_complete,
};

size_t http_head_find(const struct http_head *head, const char *name, struct slice *value)
{
    size_t count = 0;

    for (size_t i = 0; i < head->field_count; i++) {
        if (slice_equals_nocase(head->fields[i].name, name)) {
            *value = head->fields[i].value;
            count++;
        }
    }
    return count;
}

/* Stricter than llhttp, which lets an empty coding and "gzip, chunked" pass. */
static struct refusal check_framing(struct http_head *head)
{
    struct slice coding;
    struct slice length;
    size_t codings = http_head_find(head, "transfer-encoding", &coding);
    size_t lengths = http_head_find(head, "content-length", &length);

    if (codings + lengths > 1)
        return refusal_of(REASON_BAD_REQUEST, "there is more than one Content-Length or Transfer-Encoding");
    head->is_chunked = codings == 1;
    head->has_length = lengths == 1;
    head->length = 0;
    if (head->is_chunked && !slice_equals_nocase(coding, "chunked"))
        return refusal_of(REASON_BAD_REQUEST, "the only Transfer-Encoding allowed is chunked");
    if (head->has_length && !slice_to_number(length, INT64_MAX, &head->length))
        return refusal_of(REASON_BAD_REQUEST, "Content-Length is not a number");
    return NO_REFUSAL;
}

static struct refusal collect_options(struct http_head *head)
{
    head->option_count = 0;
    for (size_t i = 0; i < head->field_count; i++) {
        struct slice list = head->fields[i].value;

        while (slice_equals_nocase(head->fields[i].name, "connection") && list.length > 0) {
            if (head->option_count == HTTP_CONNECTION_OPTIONS_MAX)
                return refusal_of(REASON_BAD_REQUEST, "Connection lists more than 32 options");
            head->options[head->option_count++] = slice_trim(slice_cut(&list, ','));
        }
    }
    return NO_REFUSAL;
}

/* RFC 9110, section 5.6.2. Some versions of llhttp let a space follow the names that they know. */
static struct refusal check_names(const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++) {
        struct slice name = head->fields[i].name;
        if (name.length == 0 || slice_has(name, ' ') || slice_has(name, '\t'))
            return refusal_of(REASON_BAD_REQUEST, "a header's name has a space in it");
    }
    return NO_REFUSAL;
}

/* Blanks may end a line, but llhttp refuses a tab after a length or a coding. So it never sees them. */
static llhttp_errno_t feed_lines(llhttp_t *parser, struct slice bytes)
{
    const char *unfed = bytes.data;
    bool has_tab = slice_has(bytes, '\t');

    for (struct slice rest = bytes; has_tab && rest.length > 0;) {
        struct slice line = slice_cut(&rest, '\r');
        struct slice text = slice_trim(line);

        if (text.length == 0 || text.data + text.length == line.data + line.length)
            continue;
        llhttp_errno_t error = llhttp_execute(parser, unfed, (size_t)(text.data + text.length - unfed));
        if (error != HPE_OK)
            return error;
        unfed = line.data + line.length;
    }
    return llhttp_execute(parser, unfed, (size_t)(bytes.data + bytes.length - unfed));
}

struct refusal http_head_parse(struct slice bytes, enum http_direction direction, struct http_head *head)
{
    struct collector collector = {.head = head};
    llhttp_t parser;

    head->field_count = 0;
    llhttp_init(&parser, direction == HTTP_HEAD_OF_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
    parser.data = &collector;
    llhttp_errno_t error = HPE_OK;

    /* The request line is checked by our caller: llhttp's list of methods differs between its versions. */
    if (direction == HTTP_HEAD_OF_REQUEST) {
        struct slice plain = slice_of("GET / HTTP/1.1\r\n");
        error = llhttp_execute(&parser, plain.data, plain.length);
        slice_cut(&bytes, '\n');
    }
    if (error == HPE_OK)
        error = feed_lines(&parser, bytes);
    if (collector.has_too_many)
        return refusal_of(REASON_HEAD_TOO_LARGE, "the head has more than 256 fields");

    struct refusal refusal = check_framing(head);
    if (refusal.reason)
        return refusal;
    if (!collector.is_complete)
        return refusal_of(REASON_BAD_REQUEST,
                          error == HPE_OK ? "the head is cut short" : llhttp_get_error_reason(&parser));
    refusal = check_names(head);
    return refusal.reason ? refusal : collect_options(head);
}

struct slice http_head_start_line(struct slice bytes)
{
    return slice_cut(&bytes, '\r');
}

bool http_head_parse_version(struct slice text, bool *is_1_0)
{
    *is_1_0 = slice_equals(text, "HTTP/1.0");
    return text.length == strlen("HTTP/1.1") && slice_starts_with(text, "HTTP/1.") &&
           slice_to_number(slice_tail(text, '.'), 9, &(uint64_t){0});
}

static bool has_option(const struct http_head *head, struct slice option)
{
    for (size_t i = 0; i < head->option_count; i++) {
        if (slice_same_nocase(head->options[i], option))
            return true;
    }
    return false;
}

bool http_head_says_close(const struct http_head *head)
{
    return has_option(head, slice_of("close"));
}

bool http_head_is_websocket(const struct http_head *head)
{
    struct slice protocol;

    return has_option(head, slice_of("upgrade")) && http_head_find(head, "upgrade", &protocol) == 1 &&
           slice_equals_nocase(protocol, "websocket");
}

/* RFC 9110, section 7.6.1, the fields that we write ourselves, and the one that our Connection names. */
bool http_head_passes_on(const struct http_head *head, struct slice name)
{
    static const char *const withheld[] = {
        "connection",         "content-length",      "host",    "keep-alive",
        "proxy-authenticate", "proxy-connection",    "te",      "trailer",
        "transfer-encoding",  "proxy-authorization", "upgrade", "close",
    };

    for (size_t i = 0; i < COUNT_OF(withheld); i++) {
        if (slice_equals_nocase(name, withheld[i]))
            return false;
    }
    return !head || !has_option(head, name);
}

void http_head_write_fields(const struct http_head *head, struct writer *writer)
{
    for (size_t i = 0; i < head->field_count; i++) {
        if (!http_head_passes_on(head, head->fields[i].name))
            continue;
        writer_slice(writer, head->fields[i].name);
        writer_text(writer, ": ");
        writer_slice(writer, head->fields[i].value);
        writer_text(writer, "\r\n");
    }
}

void http_head_write_framing(struct http_body body, struct writer *writer)
{
    if (body.framing == HTTP_CHUNKED) {
        writer_text(writer, "Transfer-Encoding: chunked\r\n");
    } else if (body.framing == HTTP_BY_LENGTH) {
        writer_text(writer, "Content-Length: ");
        writer_number(writer, body.length);
        writer_text(writer, "\r\n");
    }
}

void http_head_write_end(bool is_websocket, struct writer *writer)
{
    writer_text(writer, is_websocket ? "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
                                     : "Connection: close\r\n\r\n");
}
