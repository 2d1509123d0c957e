/*
 * A mount lies on a file, not on its name. When the host saves that file by renaming another over it, as many
 * editors do, the kernel drops the mount, and the sandbox gets the new file. This notices, and acts.
 */
#pragma once

#include "sandbox/supervisor/context.h"

/* Before the mounts are made. */
void guard_watch_start(struct supervisor *supervisor);

void guard_watch_check(struct supervisor *supervisor);
