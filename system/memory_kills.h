/* How many processes of a cgroup the kernel has ended for want of memory. It needs only libc. */
#pragma once

#define MEMORY_KILL_WORDS \
    "the sandbox ran out of memory, and the kernel ended a process. resources.memory, or --memory, sets " \
    "its limit"

/* For a cgroup of either version. 0 if it cannot be known. */
unsigned long memory_kills(const char *folder);
