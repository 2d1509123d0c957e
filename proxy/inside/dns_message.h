#pragma once

#include "base/writer.h"
#include "policy/hostname.h"

#include <netinet/in.h>

/* The little of DNS (RFC 1035) that the sandbox's resolver speaks: one question, and at most one address. */

#define DNS_MESSAGE_MAX 512 /* of an answer, and of what is read of a query */

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
    uint16_t id;
    uint16_t flags;
    enum dns_code code;    /* of its answer */
    struct slice question; /* as it came; empty if it is malformed */
    struct hostname name;  /* empty, unless it asks for the IPv4 address of a valid name */
};

/* Takes any bytes. False if they deserve no answer. Whatever follows the question is ignored. */
MUST_USE bool dns_message_parse(struct slice bytes, struct dns_query *query);

/* `address` is NULL for an answer without records. */
void dns_message_answer(const struct dns_query *query, const struct in_addr *address, struct writer *answer);

void dns_message_write_u16(struct writer *writer, uint16_t number);
