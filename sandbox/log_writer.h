/* Writes one sandbox's audit log, and bounds what the sandbox can make of it. */
#pragma once

#include "sandbox/spec.h"

/* Set the first three, and leave the rest zero. */
struct log_writer {
    int fd;
    const char *path;
    const struct spec *spec;
    uint64_t size;  /* of the part that is being written */
    unsigned parts; /* that have been put aside */

    /* Refusals pay from an allowance, which comes back slowly. Those that cannot pay are only counted. */
    uint64_t owed;
    uint64_t owed_at;
    uint64_t unwritten;
    bool has_been_flooded;
};

/* -1, and says why, on failure. */
int log_writer_open(const char *path);

/* False with errno set if the log takes nothing. */
MUST_USE bool log_writer_add(struct log_writer *writer, struct slice line, bool is_refusal);

/* Writes the count of the refusals that were left out, if there are any. */
void log_writer_confess(struct log_writer *writer);

/* Prunes the state folder's logs, if this one has grown enough to matter. */
void log_writer_finish(struct log_writer *writer);
