/* Writes an approved name into the operator's policy file. Each function says why it fails. */
#pragma once

#include "policy/hostname.h"

/* Changes nothing. */
MUST_USE bool policy_save_check(const char *path, const struct hostname *name);

MUST_USE bool policy_save(const char *path, const struct hostname *name);
