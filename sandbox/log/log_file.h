/*
 * The file that a supervisor appends to. It follows the path: if the file there is removed or renamed, it
 * starts a new one, with a record that says so. It also rotates the log at its size limit.
 */
#pragma once

#include <sys/types.h>

#include "sandbox/spec.h"

struct log_file {
    const struct spec *spec;
    int fd;
    char path[PATH_MAX];
    bool is_in_the_store; /* and not a file that the operator has named */
    bool is_in_a_mount; /* only this very file is hidden there, so a new one would be the sandbox's to change
                         */
    bool has_no_name;   /* it was given as a descriptor */
    uint64_t written;
};

/* Where a spec's log starts. */
const char *log_file_path(const struct spec *spec);

MUST_USE bool log_file_open(struct log_file *file, const struct spec *spec, struct error *error);

/* Appending does this too. False with errno set if there is no file to write to. */
bool log_file_follow_path(struct log_file *file);

/* False with errno set. */
MUST_USE bool log_file_append(struct log_file *file, struct slice line);

/* For a sandbox whose supervisor is gone. If its log is no longer at `path`, the line goes to the store. */
MUST_USE bool log_file_append_afterwards(const char *path, const struct audit_identity *identity,
                                         struct slice line);

/* For a record that the launcher writes, and not the sidecar. */
void log_file_begin_record(struct audit_record *record, const struct audit_identity *identity,
                           const char *event);
