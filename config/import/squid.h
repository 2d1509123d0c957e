/* Follows the http_access lines of a squid.conf, where the first one that matches decides. */
#pragma once

#include "config/import/draft.h"

/* The draft's role names an acl that the sandbox is taken to match. */
void squid_read(struct slice bytes, struct draft *draft);
