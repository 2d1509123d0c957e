/* Appends to an audit log in a regular file. */
#pragma once

#include "base/slice.h"

#include <sys/types.h>

/* As write(2) on whole lines, but a disk that fills leaves no torn one, and writing nothing is ENOSPC. */
ssize_t audit_file_append(int fd, struct slice lines);

/* Up to and with the last newline. */
struct slice audit_file_whole_lines(struct slice bytes);
