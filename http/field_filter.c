#include "http/field_filter.h"

#include "http/browser_access.h"
#include "http/head.h"
#include "http/scan.h"

/* Returns the byte that goes on in its place. Nothing is held back, as an unknown protocol may wait for it.
 */
static char blot_byte(struct field_filter *filter, char byte)
{
    bool is_blank = byte == ' ' || byte == '\t';

    if (filter->blot == FIELD_FILTER_AFTER_SECRET)
        filter->blot = is_blank ? FIELD_FILTER_IN_SECRET : FIELD_FILTER_IN_NAME;
    if (byte == '\n') {
        filter->blot =
            filter->blot == FIELD_FILTER_IN_SECRET ? FIELD_FILTER_AFTER_SECRET : FIELD_FILTER_IN_NAME;
        filter->matched = 0;
    } else if (filter->blot == FIELD_FILTER_IN_SECRET) {
        return (char)(is_blank || byte == '\r' ? byte : '*');
    } else if (filter->blot == FIELD_FILTER_IN_NAME) {
        char wanted = filter->name[filter->matched];

        if (wanted && ascii_lower(byte) == ascii_lower(wanted))
            filter->matched++;
        else if (!wanted && byte == ':')
            filter->blot = FIELD_FILTER_IN_SECRET;
        else if (!is_blank)
            filter->blot = FIELD_FILTER_IN_OTHER_LINE;
    }
    return byte;
}

static size_t pass_blotted(struct field_filter *filter, struct slice bytes, struct writer *output)
{
    for (struct slice rest = bytes; rest.length > 0;) {
        size_t count = 0;

        if (filter->blot == FIELD_FILTER_IN_OTHER_LINE)
            count = slice_cut(&(struct slice){rest.data, rest.length}, '\n').length;
        if (count > 0)
            writer_slice(output, slice_first(rest, count));
        else
            writer_char(output, blot_byte(filter, rest.data[count++]));
        rest = slice_after(rest, count);
    }
    return bytes.length;
}

static void enter(struct field_filter *filter, enum field_filter_state state)
{
    *filter = (struct field_filter){filter->name, filter->removes_cookies, state};
}

/* Returns what stands before the first LF, and notes how that ends. */
static struct slice follow_line(struct field_filter *filter, struct slice input)
{
    struct slice line = slice_cut(&input, '\n');
    size_t size = sizeof filter->line_end;
    size_t count = line.length < size ? line.length : size;

    memmove(filter->line_end, filter->line_end + count, size - count);
    memcpy(filter->line_end + size - count, line.data + line.length - count, count);
    filter->line_length += line.length;
    return line;
}

static bool was_request_line(const struct field_filter *filter)
{
    struct slice end = {filter->line_end, sizeof filter->line_end};

    return slice_cut(&end, ' ').length == 0 && http_head_parse_version(slice_cut(&end, '\r'), &(bool){false});
}

/* It goes on as it comes, since it may turn out to be the start of another protocol. Its LF is left. */
static size_t pass_request_line(struct field_filter *filter, struct slice input, struct writer *output)
{
    size_t count = pass_blotted(filter, follow_line(filter, input), output);

    if (count == input.length)
        return count;
    if (filter->line_length == 1 && filter->line_end[sizeof filter->line_end - 1] == '\r') {
        writer_char(output, '\n'); /* RFC 9112, section 2.2: blank lines may come first */
        enter(filter, FIELD_FILTER_IN_REQUEST_LINE);
        return count + 1;
    }
    filter->state = was_request_line(filter) ? FIELD_FILTER_IN_FIELDS : FIELD_FILTER_OPAQUE;
    return count;
}

/* In HTTP/2 or TLS, later requests would pass unread. A client that is not upgraded goes on in HTTP/1. */
static bool offers_to_hide_requests(struct slice protocols)
{
    while (protocols.length > 0) {
        struct slice protocol = slice_trim(slice_cut(&protocols, ','));
        struct slice name = slice_cut(&protocol, '/');

        if (slice_equals_nocase(name, "h2c") || slice_equals_nocase(name, "h2") ||
            slice_equals_nocase(name, "http") || slice_equals_nocase(name, "tls"))
            return true;
    }
    return false;
}

static void write_other_cookies(struct slice name, struct slice value, struct writer *output)
{
    size_t start = output->length;

    writer_slice(output, name);
    writer_char(output, ':');
    if (browser_access_write_other_cookies(slice_cut(&value, '\r'), output).length > 0)
        writer_text(output, "\r\n");
    else
        output->length = start;
}

static void write_fields(const struct field_filter *filter, struct slice lines, struct writer *output)
{
    while (lines.length > 0) {
        struct slice line = slice_cut(&lines, '\n');
        struct slice value = line;
        struct slice name = slice_trim(slice_cut(&value, ':'));

        if (slice_equals_nocase(name, filter->name) ||
            (slice_equals_nocase(name, "upgrade") && offers_to_hide_requests(value)))
            continue;
        if (filter->removes_cookies && slice_equals_nocase(name, "cookie")) {
            write_other_cookies(name, value, output);
            continue;
        }
        writer_slice(output, line);
        writer_char(output, '\n');
    }
}

/* `lines` starts with the request line's LF. */
static size_t pass_whole_fields(struct field_filter *filter, struct slice lines, struct writer *output)
{
    struct http_head head;

    write_fields(filter, lines, output);
    if (http_head_parse(lines, HTTP_HEAD_OF_REQUEST, &head).reason) {
        enter(filter, FIELD_FILTER_OPAQUE);
        return lines.length;
    }
    if (head.is_chunked)
        enter(filter, FIELD_FILTER_IN_CHUNKS);
    else if (head.length == 0)
        enter(filter, FIELD_FILTER_IN_REQUEST_LINE);
    else if (http_head_find(&head, "expect", &(struct slice){0}) > 0)
        enter(filter, FIELD_FILTER_IN_OFFERED_BODY);
    else
        enter(filter, FIELD_FILTER_IN_BODY);
    filter->body_left = head.length;
    return lines.length;
}

static size_t pass_fields(struct field_filter *filter, struct slice input, struct writer *output)
{
    while (filter->scanned + 1 < input.length) {
        size_t at = ++filter->scanned;

        if (at + 1 == HTTP_HEAD_MAX || http_scan_byte(input.data[at - 1], input.data[at]).reason) {
            enter(filter, FIELD_FILTER_OPAQUE);
            break;
        }
        if (input.data[at] == '\n' && input.data[at - 2] == '\n')
            return pass_whole_fields(filter, slice_first(input, at + 1), output);
    }
    return 0;
}

static size_t pass_body(struct field_filter *filter, struct slice input, struct writer *output)
{
    struct slice body =
        filter->body_left < input.length ? slice_first(input, (size_t)filter->body_left) : input;

    if (filter->state == FIELD_FILTER_IN_OFFERED_BODY) {
        struct slice line = follow_line(filter, body);

        if (line.length < body.length)
            filter->state = was_request_line(filter) ? FIELD_FILTER_OPAQUE : FIELD_FILTER_IN_BODY;
        body = line;
    }
    writer_slice(output, body);
    filter->body_left -= body.length;
    if (filter->body_left == 0)
        enter(filter, FIELD_FILTER_IN_REQUEST_LINE);
    return body.length;
}

static size_t pass_chunks(struct field_filter *filter, struct slice input, struct writer *output)
{
    struct http_chunked_part part = http_chunked_next(&filter->chunked, input);

    if (part.is_data)
        writer_slice(output, part.bytes);
    else
        pass_blotted(filter, part.bytes, output); /* the field may be a trailer */
    if (part.status == HTTP_CHUNKED_DONE)
        enter(filter, FIELD_FILTER_IN_REQUEST_LINE);
    else if (part.status == HTTP_CHUNKED_MALFORMED)
        filter->state = FIELD_FILTER_OPAQUE;
    return part.bytes.length;
}

size_t field_filter_pass(struct field_filter *filter, struct slice input, struct writer *output)
{
    static size_t (*const steps[])(struct field_filter *, struct slice, struct writer *) = {
        [FIELD_FILTER_IN_REQUEST_LINE] = pass_request_line,
        [FIELD_FILTER_IN_FIELDS] = pass_fields,
        [FIELD_FILTER_IN_OFFERED_BODY] = pass_body,
        [FIELD_FILTER_IN_BODY] = pass_body,
        [FIELD_FILTER_IN_CHUNKS] = pass_chunks,
        [FIELD_FILTER_OPAQUE] = pass_blotted,
    };
    size_t used = 0;

    while (used < input.length) {
        enum field_filter_state before = filter->state;
        size_t count = steps[before](filter, slice_after(input, used), output);

        if (count == 0 && filter->state == before)
            break;
        used += count;
    }
    return used;
}

void field_filter_end(struct field_filter *filter)
{
    filter->state = FIELD_FILTER_OPAQUE;
}
