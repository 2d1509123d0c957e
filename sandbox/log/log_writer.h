/* Writes one sandbox's audit log, and bounds what the sandbox can make of it. */
#pragma once

#include "base/error.h"
#include "sandbox/spec.h"

/* What a sandbox can cause without limit pays from an allowance of its kind, which comes back slowly. */
enum log_kind {
    LOG_REFUSAL,
    LOG_CHANGE, /* of a file */
    LOG_FREE,
};

/* Records that cannot pay are only counted. */
struct allowance {
    uint64_t owed;
    uint64_t owed_at;
    uint64_t unwritten;
    bool has_been_flooded;
};

/* Set the first three, and leave the rest zero. */
struct log_writer {
    int fd;
    const char *path;
    const struct spec *spec;
    uint64_t size;  /* of the part that is being written */
    unsigned parts; /* that have been rotated */
    struct allowance allowances[LOG_FREE];
};

/* -1 on failure. */
int log_writer_open(const char *path, struct error *error);

/* False with errno set if the log takes nothing. */
bool log_writer_add(struct log_writer *writer, struct slice line, enum log_kind kind);

/* For a record of the supervisor's own. */
void log_writer_begin(const struct log_writer *writer, struct audit_record *record, const char *event);

/* Writes the counts of the records that were left out, if there are any. */
void log_writer_log_dropped(struct log_writer *writer);

/* Prunes the state folder's logs, if this one has grown enough to matter. */
void log_writer_finish(struct log_writer *writer);
