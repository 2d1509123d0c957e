/* Writes one sandbox's audit log, and bounds what the sandbox can make of it. */
#pragma once

#include "sandbox/log/log_file.h"

/* What a sandbox can cause without limit is taken from an allowance of its kind, which refills slowly. */
enum log_kind {
    LOG_REFUSAL,
    LOG_CHANGE, /* of a file */
    LOG_FREE,
};

/* Records that exceed it are only counted. */
struct allowance {
    uint64_t owed;
    uint64_t owed_at;
    uint64_t unwritten;
    bool has_been_flooded;
};

/* Set the first three, and leave the rest zero. */
struct log_writer {
    struct log_file file;
    const struct spec *spec;
    void (*on_written)(struct log_writer *writer, struct slice line); /* may be NULL */
    struct allowance allowances[LOG_FREE];
    struct writer backlog; /* reports that the file has not taken yet */
    uint64_t lost_reports; /* that found the backlog full */
};

/* For a record that must be written before its action. False with errno set if the log takes nothing. */
MUST_USE bool log_writer_add(struct log_writer *writer, struct slice line, enum log_kind kind);

void log_writer_begin(const struct log_writer *writer, struct audit_record *record, const char *event);

/* For a record of what has happened already. If the log takes nothing now, it is written later. */
void log_writer_report(struct log_writer *writer, struct audit_record *record, enum log_kind kind);

/* Writes the reports that wait, and the counts of the records that were left out. False with errno set. */
bool log_writer_catch_up(struct log_writer *writer);

/* Fails if records stay unwritten. Prunes the state folder's logs, if this one has grown enough to matter. */
MUST_USE bool log_writer_finish(struct log_writer *writer, struct error *error);
