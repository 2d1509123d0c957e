/* Adds a name to a policy file by inserting text, so that every byte that the operator wrote stays. */
#pragma once

#include "config/policy_file.h"

struct policy_insertion {
    size_t offset;
    char text[KIB]; /* empty if the file allows the name already */
};

/* Succeeds only once the result has read back as the old policy and the name. */
MUST_USE bool policy_edit_allow(struct slice bytes, config_variable_lookup *lookup,
                                const struct hostname *name, struct policy_insertion *insertion,
                                struct error *error);
