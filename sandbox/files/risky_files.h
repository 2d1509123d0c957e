/* Finds what a sandbox has written that the host's git, editor or agent would run by itself. */
#pragma once

#include "sandbox/state.h"

#define RISKY_FILES_MAX 40

struct risky_files {
    struct risky_file {
        const char *path; /* on the host */
        const char *risk;
    } items[RISKY_FILES_MAX + 1]; /* the last can only say that there are more */
    size_t count;
};

/* It looks for a few seconds at most, and lists a folder that it could not finish. */
struct risky_files risky_files_find(const struct sandbox_state *state);
