/* What the sidecar gives up once it has started, in case hostile bytes ever take it over. */
#pragma once

#include "proxy/confinement/needs.h"

/* Before the loop is made: a newer libuv would set up io_uring, which bypasses a seccomp filter. */
MUST_USE bool confinement_refuse_io_uring(struct error *error);

/*
 * Sets no-new-privs, drops every capability, and keeps only the system calls and the folders that it
 * needs. Returns what is in force, for the log, or NULL.
 */
MUST_USE const char *confinement_enter(const struct confinement_needs *needs, struct error *error);
