/* The process that a sandbox takes for an ssh agent. It passes on what agent_session.h admits. */
#pragma once

#include "sandbox/spec.h"

#include <sys/types.h>

#define AGENT_FILTER_SOCKET "ssh-agent" /* among the supplied files */

/* Returns the process, which dies with the caller; or -1. */
pid_t agent_filter_start(const struct spec *spec, struct error *error);

/* It takes 0 and -1 too. */
void agent_filter_stop(pid_t filter);
