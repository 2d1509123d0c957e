/* Paths on the host. The texts that come back are in the arena. */
#pragma once

#include <stdbool.h>

/* Both are canonical. A path is within itself. */
bool path_is_within(const char *path, const char *folder);

/* `path`, which is within `from`, at the same place under `to`. */
const char *path_moved(const char *path, const char *from, const char *to);

/* Absolute and without symbolic links. NULL with errno set. */
const char *path_real(const char *path);

/* An absolute path without ".", ".." or repeated slashes, by its text alone. */
const char *path_tidy(const char *path);

const char *path_parent(const char *path);

/* With its parents, for this user only. False with errno set. */
bool path_make_folder(const char *path);

/* Where the absolute entries of PATH have this program, or NULL. */
const char *path_find_program(const char *name);
