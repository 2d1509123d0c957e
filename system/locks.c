#include "system/locks.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/notice.h"
#include "system/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define POLL_US 10000
#define NOTICE_AFTER_MS 5000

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

static int try_to_take(off_t byte)
{
    return lock(byte, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

static int fail(struct error *error)
{
    error_add(error, "cannot lock %s/locks: %s", state_folder(), strerror(errno));
    return -1;
}

/* Names have the bytes below 2^32. */
static off_t byte_of_instance(const char *instance)
{
    char digits[17];

    snprintf(digits, sizeof digits, "0%.15s", instance);
    return (off_t)(1ULL << 32) + (off_t)strtoull(digits, NULL, 16);
}

int locks_take_name(const char *name, unsigned seconds, struct error *error)
{
    uint64_t began_at = clock_ms(CLOCK_MONOTONIC);
    bool has_told = false;
    int fd;

    while ((fd = locks_try_name(name)) < 0 && errno == EAGAIN) {
        uint64_t waited = clock_ms(CLOCK_MONOTONIC) - began_at;

        if (waited >= 1000 * (uint64_t)seconds) {
            error_add(error, "another postern command has been changing %s for %u s, and has not finished",
                      name, seconds);
            return -1;
        }
        if (waited >= NOTICE_AFTER_MS && !has_told)
            notice("waiting for another postern command that is changing %s", name);
        has_told |= waited >= NOTICE_AFTER_MS;
        usleep(POLL_US);
    }
    return fd < 0 ? fail(error) : fd;
}

int locks_try_name(const char *name)
{
    return try_to_take(slice_hash(slice_of(name)));
}

int locks_take_instance(const char *instance, struct error *error)
{
    int fd = try_to_take(byte_of_instance(instance));

    return fd < 0 ? fail(error) : fd;
}

bool locks_is_alive(const char *instance)
{
    struct flock range = {.l_type = F_RDLCK};
    int fd = lock(byte_of_instance(instance), F_OFD_GETLK, &range);

    close(fd);
    return fd < 0 || range.l_type != F_UNLCK;
}

static bool has_lock_line(const char *path, const char *range)
{
    FILE *file = fopen(path, "re");
    char line[256];
    bool is_found = false;

    while (file && !is_found && fgets(line, sizeof line, file))
        is_found =
            slice_starts_with(slice_of(line), "lock:") && strstr(line, " OFDLCK ") && strstr(line, range);
    if (file)
        fclose(file);
    return is_found;
}

/*
 * A stored process ID may be another process's by now. The kernel's list of each descriptor's locks cannot be
 * out of date, and the byte's number is random.
 */
void locks_signal_holders(const char *instance, pid_t only, int number)
{
    long long byte = byte_of_instance(instance);
    const char *range = arena_format(" %lld %lld\n", byte, byte);
    glob_t found;

    if (glob(only ? arena_format("/proc/%d/fdinfo/*", only) : "/proc/[0-9]*/fdinfo/*", GLOB_NOSORT, NULL,
             &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (has_lock_line(found.gl_pathv[i], range))
            kill((pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10), number);
    }
    globfree(&found);
}
