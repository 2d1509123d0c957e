#include "proxy/log/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

int log_file_open(const char *path)
{
    return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
}

bool log_file_watch(struct log_file *file, const char *path, int fd)
{
    struct stat status;

    if (fstat(fd, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || status.st_nlink == 0) {
        errno = status.st_nlink == 0 ? ENOENT : EINVAL;
        return false;
    }
    *file = (struct log_file){.path = path, .device = status.st_dev, .inode = status.st_ino};
    return true;
}

enum log_file_state log_file_check(struct log_file *file, int fd)
{
    struct stat status;

    if (!file->path)
        return LOG_FILE_IN_PLACE;
    if (!file->is_out_of_sight) {
        /* A file that is mounted into a container keeps its path there, even when it has been removed. */
        if (stat(file->path, &status) != 0)
            file->is_out_of_sight = errno == EACCES;
        else if (status.st_dev == file->device && status.st_ino == file->inode && status.st_nlink > 0)
            return LOG_FILE_IN_PLACE;
    }
    if (fstat(fd, &status) != 0 || status.st_nlink == 0)
        return LOG_FILE_REMOVED;
    return file->is_out_of_sight ? LOG_FILE_IN_PLACE : LOG_FILE_RENAMED;
}
