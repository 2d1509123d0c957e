/* A profile is a policy file with an agent's command. Some are built in, and the user's own come before
 * those. */
#pragma once

#include "config/policy_source.h"

/* Where the user's own are, as NAME.yaml. */
const char *profiles_folder(void);

/* In byte order. */
struct string_list profiles_names(void);

/* The user's own file of this name, or NULL. */
const char *profiles_own_file(const char *name);

/* NULL on failure. */
const char *profiles_text(const char *name, struct error *error);

/* Makes it the source's first layer. Call it once the flags have been read. */
MUST_USE bool profiles_choose(const char *name, struct policy_source *source, struct error *error);
