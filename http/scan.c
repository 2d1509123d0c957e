#include "http/scan.h"

const char *http_scan_line_fault(char previous, char byte)
{
    if ((previous == '\r') != (byte == '\n'))
        return "a line does not end in CR LF";
    if (previous == '\n' && (byte == ' ' || byte == '\t' || byte == ':'))
        return "a line starts with a space, a tab or a colon";
    return NULL;
}

/* A client that speaks TLS or SOCKS to the proxy sends no blank line, and should not wait for the timeout. */
static const char *first_byte_fault(char byte)
{
    if (byte == '\r' || (byte >= 'A' && byte <= 'Z'))
        return NULL;
    if (byte == 0x16 || byte == 0x04 || byte == 0x05)
        return "this is TLS or SOCKS, where plain HTTP is expected";
    return "this is not HTTP";
}

struct refusal http_scan_head(struct http_scan *scan, struct slice bytes, struct slice *head)
{
    bytes = slice_first(bytes, HTTP_HEAD_MAX);
    *head = slice_of("");
    while (scan->scanned < bytes.length) {
        size_t at = scan->scanned++;
        char byte = bytes.data[at];
        const char *fault =
            at == scan->start ? first_byte_fault(byte) : http_scan_line_fault(bytes.data[at - 1], byte);

        if (fault)
            return refusal_of(REASON_BAD_REQUEST, fault);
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
