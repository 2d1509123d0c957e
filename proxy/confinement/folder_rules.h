/* Landlock: the only folders that the sidecar can open files in. Folders, because files get replaced. */
#pragma once

#include "proxy/confinement/needs.h"

enum folder_rules_result {
    FOLDER_RULES_IN_FORCE,
    FOLDER_RULES_UNAVAILABLE, /* in this kernel, or under this container's filter */
    FOLDER_RULES_FAILED,
};

/* Needs no-new-privs. */
MUST_USE enum folder_rules_result folder_rules_apply(const struct confinement_needs *needs,
                                                     struct error *error);
