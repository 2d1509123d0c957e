#include "system/locks.h"

#include "system/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Each lock is one byte of one empty file, so there is no lock file to remove, and no race in doing so. */
static int lock(off_t byte, int command, struct flock *range)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/locks", state_folder());
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    range->l_start = byte;
    range->l_len = 1;
    if (fd < 0 || fcntl(fd, command, range) == 0)
        return fd;
    int cause = errno;

    close(fd);
    errno = cause;
    return -1;
}

static int take(off_t byte, struct error *error)
{
    int fd = lock(byte, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});

    if (fd < 0)
        error_add(error, "cannot lock %s/locks: %s", state_folder(), strerror(errno));
    return fd;
}

/* Names have the bytes below 2^32. */
static off_t byte_of_instance(const char *instance)
{
    char digits[17];

    snprintf(digits, sizeof digits, "0%.15s", instance);
    return (off_t)(1ULL << 32) + (off_t)strtoull(digits, NULL, 16);
}

int locks_take_name(const char *name, struct error *error)
{
    return take(slice_hash(slice_of(name)), error);
}

int locks_try_name(const char *name)
{
    return lock(slice_hash(slice_of(name)), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

int locks_take_instance(const char *instance, struct error *error)
{
    return take(byte_of_instance(instance), error);
}

bool locks_is_alive(const char *instance)
{
    struct flock range = {.l_type = F_RDLCK};
    int fd = lock(byte_of_instance(instance), F_OFD_GETLK, &range);

    close(fd);
    return fd < 0 || range.l_type != F_UNLCK;
}

void locks_await_end(const char *instance)
{
    close(lock(byte_of_instance(instance), F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK}));
}
