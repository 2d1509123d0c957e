/* Files that Postern makes for one sandbox, which sees them read-only in SUPPLIED_FOLDER. */
#pragma once

#include "base/error.h"

struct supplied_files {
    const char *folder; /* on the host; NULL if the backend cannot mount it */
    struct supplied_file {
        const char *name;     /* may have slashes */
        struct slice content; /* without data, it is a folder */
    } * items;
    size_t count;
};

/* Returns where it will be on the host. Nothing is written yet. */
const char *supplied_add(struct supplied_files *files, const char *name, struct slice content);

MUST_USE bool supplied_write(const struct supplied_files *files, struct error *error);
