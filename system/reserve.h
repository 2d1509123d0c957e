/*
 * Disk space that is set aside in the state folder. When a sandbox has filled the disk, the logs, the state
 * files and the gateway's database use it, so that other sandboxes go on and the operator can clean up.
 */
#pragma once

#include <stdbool.h>

/* Makes it as large as it should be, if the disk has plenty of room. Cheap when there is nothing to do. */
void reserve_fill(void);

/* After a failed write: if errno says that the disk is full, frees a piece. Returns whether to try again. */
bool reserve_release(void);
