/* The bwrap program, and why it may not work. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

/* NULL if it is missing. */
const char *bubblewrap_find(struct error *error);

/*
 * The start of a command line: new namespaces but for the network, and no capabilities.
 */
struct string_list bubblewrap_command(const char *program);

/* What to do about an error of bwrap's or of unshare(2)'s, or NULL if we do not know. */
const char *bubblewrap_cure(const char *error);
