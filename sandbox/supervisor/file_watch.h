/* `audit_files`: logs what is created, changed or removed in the workspace. inotify does not say by whom. */
#pragma once

#include "base/error.h"
#include "sandbox/log/log_writer.h"

/*
 * All zeros watches nothing. Paths are relative to the workspace, and start with a slash; its own is empty.
 */
struct file_watch {
    struct log_writer *log;
    int fd; /* when it is readable, call file_watch_catch_up */
    const char *target;
    json_t *folders; /* their paths, by watch descriptor */
    json_t *busy;    /* the files that are being written, and have had their record this second */
    uint64_t busy_since;
    uint64_t overflowed_at;
    size_t steps_left;
};

/* Before the sandbox starts. It does nothing unless the spec asks. */
MUST_USE bool file_watch_start(struct file_watch *watch, struct log_writer *log, struct error *error);

void file_watch_catch_up(struct file_watch *watch);
