/* Writes an approved name into the operator's policy file. */
#pragma once

#include "base/error.h"
#include "policy/hostname.h"

/* Changes nothing. */
MUST_USE bool policy_save_check(const char *path, const struct hostname *name, struct error *error);

MUST_USE bool policy_save(const char *path, const struct hostname *name, struct error *error);
