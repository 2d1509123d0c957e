/* What an acl of Squid says about the two kinds of request that a rule allows, whatever their host. */
#pragma once

#include "config/import/squid_conf.h"

enum {
    SQUID_HTTP = 1,  /* a plain request to port 80 */
    SQUID_HTTPS = 2, /* a CONNECT to port 443 */
    SQUID_BOTH = SQUID_HTTP | SQUID_HTTPS,
};

/* Sets of those. They differ where the acl asks about something else, such as the client or the time. */
struct squid_match {
    unsigned always;
    unsigned sometimes; /* includes `always` */
};

#define SQUID_MATCH_UNKNOWN ((struct squid_match){0, SQUID_BOTH})

struct squid_match squid_match_acl(const struct squid_acl *acl);

/* For the acls that Squid defines itself. False for any other name. */
MUST_USE bool squid_match_built_in(struct slice name, struct squid_match *match);
