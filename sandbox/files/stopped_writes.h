/*
 * Finds the writes that a read-only mount has stopped. The kernel tells only the program that tried, so this
 * reads that program's complaint, and believes it as far as the sandbox's mounts agree.
 */
#pragma once

#include "sandbox/files/mount_table.h"

#define STOPPED_WRITES_MAX 5

/* Set the first, and leave the rest zero. */
struct stopped_writes {
    const struct mount_table *table;
    char line[512]; /* the start of the one that has not ended yet */
    size_t line_length;
    unsigned complaints;
    struct string_list explanations;
};

void stopped_writes_read(struct stopped_writes *writes, struct slice output);
