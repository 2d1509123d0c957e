/* The file that --audit names, and whether that name still leads to the file that is open. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <sys/types.h>

struct log_file {
    const char *path; /* NULL if the log is not watched */
    dev_t device;
    ino_t inode;
    bool is_out_of_sight; /* the sidecar may not search its folder, so it can notice only a removal */
};

enum log_file_state {
    LOG_FILE_IN_PLACE,
    LOG_FILE_RENAMED,
    LOG_FILE_REMOVED,
};

/* As open(2). It never blocks, and makes the file if there is none. */
int log_file_open(const char *path);

/* False, with errno, unless `fd` is a regular file that has a name. */
MUST_USE bool log_file_watch(struct log_file *file, const char *path, int fd);

/* One system call, while all is well. */
enum log_file_state log_file_check(struct log_file *file, int fd);
