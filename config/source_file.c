#include "config/source_file.h"

#include "config/document.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *read_and_close(FILE *file, size_t *length)
{
    if (!file)
        return NULL;

    char *bytes = malloc(DOCUMENT_SIZE_MAX + 1);
    if (bytes)
        *length = fread(bytes, 1, DOCUMENT_SIZE_MAX + 1, file);
    int error = errno;
    if (ferror(file)) {
        free(bytes);
        bytes = NULL;
    }
    fclose(file);
    errno = error;
    return bytes;
}

char *source_file_read(const char *path, size_t *length)
{
    return read_and_close(fopen(path, "re"), length);
}

/* Not /dev/stdin, which cannot be opened if it is a socket, or another user's pipe. */
char *source_file_read_argument(const char *path, size_t *length)
{
    return read_and_close(strcmp(path, "-") == 0 ? fdopen(dup(STDIN_FILENO), "r") : fopen(path, "re"),
                          length);
}
