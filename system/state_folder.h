/* The state folder holds this user's sandboxes, logs, kept homes and gateway. docs/sandboxes.md describes it.
 */
#pragma once

#include "base/error.h"

/* Makes the folders, and must come before the rest. */
MUST_USE bool state_folder_open(struct error *error);

/* These are canonical. */
const char *state_folder(void);

const char *state_folder_for_workspaces(void);

struct private_folders {
    struct {
        const char *path;
        const char *description;
    } items[5];
    size_t count;
};

/* The folders that no sandbox may see: this one, the home folder and the runtime folders. */
struct private_folders state_folder_and_other_private(void);
