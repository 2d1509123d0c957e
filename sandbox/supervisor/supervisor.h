/* The process that builds a sandbox, keeps its log, answers its control socket, and takes it down. */
#pragma once

#include "sandbox/backend.h"
#include "sandbox/log/log_file.h"

/*
 * Returns the exit status. If the other end of `launcher_socket` is gone by the time the sandbox runs, or
 * goes later and the sandbox is not detached, it takes the sandbox down.
 */
int supervisor_run(struct sandbox *sandbox, struct log_file log, int launcher_socket);
