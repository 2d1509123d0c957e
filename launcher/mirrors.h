/* Asks the operator's own package clients where they download from. */
#pragma once

#include "base/string_list.h"

enum mirror_client {
    MIRRORS_NONE,
    MIRRORS_PIP,
    MIRRORS_NPM,
    MIRRORS_APT,
    MIRRORS_CONDA,
};

struct mirrors {
    const char *client; /* its name, for messages */
    bool has_answered;
    struct string_list urls;      /* http or https, without credentials */
    struct string_list variables; /* that point the same client in a sandbox at them */
};

/*
 * A sandbox may have written the working directory and `workspace`, so no program or setting comes from
 * there.
 */
struct mirrors mirrors_ask(enum mirror_client client, const char *workspace);
