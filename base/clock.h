/* The time in milliseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

/* CLOCK_BOOTTIME is for whatever expires: unlike libuv's clock, it counts suspend. */
static inline uint64_t clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
