/* Reads the secrets that are in files, at the start and whenever they change. */
#pragma once

#include "policy/secret.h"

/* Fails for a file that is missing, empty or malformed. */
MUST_USE bool secret_file_read_all(struct secrets *secrets, struct error *error);

/*
 * Returns whether the secret now has another value. While its file is unusable, as in the middle of a
 * rewrite, it keeps the one that it has, and there is one notice.
 */
bool secret_file_refresh(struct secret *secret);
