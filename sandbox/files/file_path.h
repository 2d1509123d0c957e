/*
 * What a path means to a sandbox, and where that is on the host. Every file call's path goes through here.
 *
 * Links are read and followed within the sandbox's own tree, so one that points at /etc means the sandbox's
 * /etc. The result has no link in it, and is opened so that none is followed: a swap in between only makes
 * the call fail.
 */
#pragma once

#include "sandbox/files/mount_table.h"

#include <limits.h>

struct file_path {
    char text[PATH_MAX];       /* in the sandbox: absolute, and without links or dots. The root is empty. */
    const struct mount *mount; /* the one that shows there, or NULL */
    bool has_escaped;          /* ".." or a link has led it out of the mounts, to where no honest one goes */
    int error;                 /* why it could not be followed, or 0 */
};

/* A relative path starts from the working folder. */
struct file_path file_path_resolve(const struct mount_table *table, const char *path);

/* Opens the first `length` bytes of its text, which must still be in its mount. -1 with errno set. */
int file_path_open(const struct file_path *path, size_t length, int flags);
