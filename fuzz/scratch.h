/* A folder for a target's sockets and files, and a way to send and receive on those sockets. */
#pragma once

#include "base/writer.h"

#include <uv.h>

/* A path in the folder, valid until the end. The folder is removed when the process exits. */
const char *scratch_path(const char *name);

/* Runs the loop often enough for all that is ready now, and all that follows from it at once. */
void scratch_settle(uv_loop_t *loop);

/* Sends it whole or in pieces, and lets the loop act on each. It stops where the other end takes no more. */
void scratch_send(uv_loop_t *loop, int fd, struct slice bytes, bool splits);

/* Appends all that has arrived. */
void scratch_receive(int fd, struct writer *into);
