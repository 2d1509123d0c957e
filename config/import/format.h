/* Tells which other tool a file is for. */
#pragma once

#include "base/slice.h"

enum import_format {
    IMPORT_UNKNOWN,
    IMPORT_NAME_LIST,
    IMPORT_SQUID_LIST, /* a list in which some name starts with a dot */
    IMPORT_SQUID_RULES,
    IMPORT_SANDBOX_RUNTIME,
    IMPORT_SMOKESCREEN,
};

enum import_format format_of(struct slice bytes);

/* Such as "a list of names". */
const char *format_name(enum import_format format);
