/* --tools: the programs on the caller's PATH that live outside the system's folders. */
#pragma once

#include "sandbox/files/mounts.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Mounts them read-only, with what they need to run, and returns the sandbox's PATH. */
const char *tools_mount(struct mounts *mounts);
