/* The sidecar's life: start, serve, drain, stop. */
#pragma once

#include "proxy/process/options.h"

/* Returns the exit status. */
int sidecar_run(const struct options *options, struct policy *policy);
