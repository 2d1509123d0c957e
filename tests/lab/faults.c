/* Faults for lab-sidecar. A test sets them in the file that LAB_FAULTS names, while the sidecar runs. */
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>

/* tests/lab/faults.py has the same layout. */
static volatile struct {
    int64_t allocations_left; /* the one that takes it to 0 fails */
    int64_t wall_clock_shift; /* both in seconds */
    int64_t suspended_for;
} * faults;

static bool must_fail(void)
{
    bool fails = faults && faults->allocations_left > 0 && --faults->allocations_left == 0;

    errno = fails ? ENOMEM : errno;
    return fails;
}

/* These are the linker's names. */
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(realloc) __real_realloc, __wrap_realloc;
__typeof__(reallocarray) __real_reallocarray, __wrap_reallocarray;
__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;

void *__wrap_malloc(size_t size)
{
    return must_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return must_fail() ? NULL : __real_realloc(old, size);
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return must_fail() ? NULL : __real_reallocarray(old, count, size);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = __real_clock_gettime(clock, time);

    time->tv_sec += clock == CLOCK_REALTIME   ? faults->wall_clock_shift
                    : clock == CLOCK_BOOTTIME ? faults->suspended_for
                                              : 0;
    return result;
}

__attribute__((constructor)) static void map_faults(void)
{
    const char *path = getenv("LAB_FAULTS");

    faults =
        mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, path ? open(path, O_RDWR) : -1, 0);
    INVARIANT(faults != MAP_FAILED);
    json_set_alloc_funcs(__wrap_malloc, free);
}
