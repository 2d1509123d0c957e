/* Reads a policy file, or another tool's. */
#pragma once

#include <stddef.h>

/*
 * Reads one byte past DOCUMENT_SIZE_MAX, so that a parser can refuse the size. The caller frees the bytes.
 * Returns NULL with errno set.
 */
char *source_file_read(const char *path, size_t *length);

/* The same, where "-" is standard input. */
char *source_file_read_argument(const char *path, size_t *length);
