/* Canonical host names. Rules, DNS, the SNI comparison and the log all use this one form. */
#pragma once

#include "base/slice.h"

#define HOSTNAME_MAX 253
#define HOSTNAME_LABEL_MAX 63

/* Lower case, without a trailing dot, never an IP address. Only hostname_parse makes one. */
struct hostname {
    uint8_t length;
    char text[HOSTNAME_MAX + 1];
};

enum hostname_status {
    HOSTNAME_VALID,
    HOSTNAME_IP_LITERAL,
    HOSTNAME_EMPTY,
    HOSTNAME_TOO_LONG,
    HOSTNAME_EMPTY_LABEL,
    HOSTNAME_LABEL_TOO_LONG,
    HOSTNAME_BAD_CHARACTER,
};

/* Takes any bytes. On failure `name` is left empty. */
MUST_USE enum hostname_status hostname_parse(struct slice text, struct hostname *name);

/* The same for a name that the operator wrote, which may be UTF-8 and then becomes punycode. */
MUST_USE enum hostname_status hostname_parse_unicode(struct slice text, struct hostname *name);

/* The cause of a failure, as a clause. */
const char *hostname_explain(enum hostname_status status);

struct slice hostname_slice(const struct hostname *name);
bool hostname_equals(const struct hostname *one, const struct hostname *other);

/* Not for one label, nor under .localhost, .local or .internal. */
bool hostname_may_be_public(const struct hostname *name);
