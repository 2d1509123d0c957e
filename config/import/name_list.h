/* A plain list of allowed names: exact ones, "*.name" for those below a name, and "!name" for an exception.
 */
#pragma once

#include "config/import/draft.h"

/* In a Squid list, ".name" is the name and all below it, and a star has no meaning. */
void name_list_read(struct slice bytes, bool is_for_squid, struct draft *draft);
