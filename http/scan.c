#include "http/scan.h"

struct refusal http_scan_byte(char previous, char byte)
{
    if ((previous == '\r') != (byte == '\n'))
        return refusal_of(REASON_BAD_REQUEST, "a line does not end in CR LF");
    if (previous == '\n' && (byte == ' ' || byte == '\t' || byte == ':'))
        return refusal_of(REASON_BAD_REQUEST, "a line starts with a space, a tab or a colon");
    return NO_REFUSAL;
}

bool http_scan_is_token(char byte)
{
    char lower = ascii_lower(byte);

    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') ||
           slice_has(slice_of("!#$%&'*+-.^_`|~"), byte);
}

bool http_scan_is_text(char byte)
{
    return byte == '\t' || ((uint8_t)byte >= ' ' && byte != 0x7f);
}

/* A client that speaks TLS or SOCKS to the proxy sends no blank line, and should not wait for the timeout. */
static struct refusal check_first_byte(char byte)
{
    if (byte == '\r' || http_scan_is_token(byte))
        return NO_REFUSAL;
    if (byte == 0x16 || byte == 0x04 || byte == 0x05)
        return refusal_of(REASON_BAD_REQUEST, "this is TLS or SOCKS, where plain HTTP is expected");
    return refusal_of(REASON_BAD_REQUEST, "this is not HTTP");
}

struct refusal http_scan_head(struct http_scan *scan, struct slice bytes, struct slice *head)
{
    bytes = slice_first(bytes, HTTP_HEAD_MAX);
    *head = slice_of("");
    while (scan->scanned < bytes.length) {
        size_t at = scan->scanned++;
        char byte = bytes.data[at];
        struct refusal refusal =
            at == scan->start ? check_first_byte(byte) : http_scan_byte(bytes.data[at - 1], byte);

        if (refusal.reason)
            return refusal;
        if (byte != '\n')
            continue;
        if (at == scan->start + 1U) {
            scan->start = scan->scanned;
        } else if (bytes.data[at - 2] == '\n') {
            *head = slice_after(slice_first(bytes, scan->scanned), scan->start);
            return NO_REFUSAL;
        }
    }
    return bytes.length == HTTP_HEAD_MAX ? refusal_of(REASON_HEAD_TOO_LARGE, NULL) : NO_REFUSAL;
}
