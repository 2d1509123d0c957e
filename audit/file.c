#include "audit/file.h"

#include <errno.h>
#include <unistd.h>

struct slice audit_file_whole_lines(struct slice bytes)
{
    return slice_first(bytes, bytes.length - slice_tail(bytes, '\n').length);
}

/* Returns how much of `done` stays in the file. */
static size_t remove_torn_line(int fd, struct slice done)
{
    size_t whole = audit_file_whole_lines(done).length;
    off_t end = lseek(fd, 0, SEEK_CUR) - (off_t)(done.length - whole);

    return ftruncate(fd, end) == 0 && lseek(fd, end, SEEK_SET) == end ? whole : done.length;
}

ssize_t audit_file_append(int fd, struct slice lines)
{
    ssize_t count = write(fd, lines.data, lines.length);

    if (count >= 0 && (size_t)count < lines.length)
        count = (ssize_t)remove_torn_line(fd, slice_first(lines, (size_t)count));
    if (count == 0)
        errno = ENOSPC;
    return count == 0 ? -1 : count;
}
