/*
 * Finds the end of an HTTP/1 head as it arrives, and holds its lines to one discipline. llhttp's versions
 * differ in the line ends that they forgive, so it only ever sees heads that have passed this.
 */
#pragma once

#include "base/slice.h"
#include "policy/reason.h"

#define HTTP_HEAD_MAX (64 * KIB)

/* All zeros to begin with. Each byte is looked at once, however the head is split. */
struct http_scan {
    uint32_t start;   /* past any blank lines in front */
    uint32_t scanned; /* once the head is whole: the offset of what follows it */
};

/* `bytes` is all that has arrived so far. `head` stays empty until it is whole. */
MUST_USE struct refusal http_scan_head(struct http_scan *scan, struct slice bytes, struct slice *head);

/* Checks that `byte` may follow `previous` in a head. */
MUST_USE struct refusal http_scan_byte(char previous, char byte);

/* RFC 9110, sections 5.6.2 and 5.5: whether a byte may stand in a token, and in a field's value. */
bool http_scan_is_token(char byte);
bool http_scan_is_text(char byte);
