/* What the sidecar gives up once it has started, in case hostile bytes ever take it over. */
#pragma once

#include "proxy/process/options.h"

/* Before the loop is made: a newer libuv would set up io_uring, which works behind a filter's back. */
MUST_USE bool confinement_refuse_io_uring(void);

/*
 * Sets no-new-privs, drops every capability, and keeps only the system calls and the folders that these
 * options need. Returns what is in force, for the log. NULL, and says why, on failure.
 */
MUST_USE const char *confinement_enter(const struct options *options);
