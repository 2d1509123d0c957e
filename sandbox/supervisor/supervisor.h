/* The process that builds a sandbox, keeps its log, answers its control socket, and takes it down. */
#pragma once

#include "sandbox/backend.h"

/* What a supervisor sends on its tether. */
enum {
    TETHER_RUNNING = 'r',
    TETHER_IDLE = 'i',
    TETHER_STOPPED = 's',
};

/*
 * Returns the exit status. It sends TETHER_RUNNING on `tether` once the sandbox runs. If the other end is
 * gone by then, or goes later and the sandbox is not detached, it takes the sandbox down. TETHER_STOPPED says
 * that nothing runs any more, and that nobody need wait for the rest.
 */
int supervisor_run(struct sandbox *sandbox, const struct backend *backend, int tether);
