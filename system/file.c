#include "system/file.h"

#include "base/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_is_regular(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

struct slice file_read(const char *path, size_t size_max)
{
    struct stat status;
    bool is_regular =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size <= size_max;
    int fd = is_regular ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

    if (fd < 0)
        return (struct slice){0};

    char *bytes = arena_alloc((size_t)status.st_size + 1);
    ssize_t count = read(fd, bytes, (size_t)status.st_size);
    close(fd);
    return count < 0 ? (struct slice){0} : (struct slice){bytes, (size_t)count};
}

const char *file_read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    bool is_read = file && getdelim(&text, &(size_t){0}, '\0', file) > 0;
    const char *trimmed = is_read ? arena_copy(slice_trim(slice_of(text))) : "";

    free(text);
    if (file)
        fclose(file);
    return trimmed;
}

bool file_write(const char *path, struct slice content, unsigned mode)
{
    char *draft = arena_format("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);

    if (fd < 0)
        return false;
    errno = ENOSPC; /* which a short write does not set */

    bool is_written = write(fd, content.data, content.length) == (ssize_t)content.length &&
                      fchmod(fd, mode) == 0 && rename(draft, path) == 0;
    int cause = errno;
    if (!is_written)
        unlink(draft);
    close(fd);
    errno = cause;
    return is_written;
}
