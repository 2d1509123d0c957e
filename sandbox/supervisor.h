/* The process that builds a sandbox, keeps its log, answers its control socket, and takes it down. */
#pragma once

#include "sandbox/backend.h"

/*
 * Returns the exit status. It sends a byte on `tether` once the sandbox runs. If the other end is gone by
 * then, or goes later and the sandbox is not detached, it takes the sandbox down. A second byte says that
 * nothing runs any more, and that nobody need wait for the rest.
 */
int supervisor_run(struct sandbox *sandbox, const struct backend *backend, int tether);
