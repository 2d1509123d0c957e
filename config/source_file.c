#include "config/source_file.h"

#include "config/document.h"

#include <errno.h>
#include <stdio.h>

char *source_file_read(const char *path, size_t *length)
{
    FILE *file = fopen(path, "re");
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
