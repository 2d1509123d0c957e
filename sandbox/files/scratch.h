/* The folders in memory that every sandbox can write, and their shares of its memory limit. */
#pragma once

#include "sandbox/spec.h"

#define SCRATCH_FOLDER_COUNT 5

struct scratch_folders {
    struct scratch_folder {
        const char *path;
        uint64_t size; /* 0 if the spec has no memory limit */
    } items[SCRATCH_FOLDER_COUNT];
};

struct scratch_folders scratch_folders_of(const struct spec *spec, const char *home);
