/* Small files of the host, read and written whole. */
#pragma once

#include "base/slice.h"

/* It follows links. */
bool file_is_regular(const char *path);

/* In the arena, with a NUL after it. Its data is NULL unless it is a regular file of at most `size_max`
 * bytes. */
struct slice file_read(const char *path, size_t size_max);

/* For the kernel's files, which have no size. In the arena and trimmed; "" if it cannot be read. */
const char *file_read_text(const char *path);

/* Replaces it in one step, with exactly this mode. False with errno set. */
MUST_USE bool file_write(const char *path, struct slice content, unsigned mode);
