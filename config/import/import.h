/* Converts another tool's file to a policy file that allows no more than it does. */
#pragma once

#include "base/error.h"

/*
 * Returns the policy's text, which the caller frees, and gives a notice for each thing that was not carried
 * over. `path` is for messages. `role` may be NULL. It uses the arena.
 */
MUST_USE char *import_convert(struct slice bytes, const char *path, const char *role, struct error *error);
