/* Reads the records that a sandbox's log gains from now on, even if it is rotated meanwhile. */
#pragma once

#include <stdio.h>

struct log_tail {
    const char *path;
    FILE *file; /* NULL if the log cannot be read */
};

/* From the log's present end. `path` must outlive it. */
struct log_tail log_tail_open(const char *path);

typedef void log_tail_handler(const char *line, void *context);

/* Gives each line to `take`, and closes the tail. */
void log_tail_finish(struct log_tail *tail, log_tail_handler *take, void *context);
