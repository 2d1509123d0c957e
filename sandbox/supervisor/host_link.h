#pragma once

#include "sandbox/supervisor/context.h"

/* The supervisor's end of system/host_link.h. Each does nothing for a sandbox without host ports. */

/* Before the sidecar starts. */
MUST_USE bool host_link_listen(struct supervisor *supervisor, struct error *error);

/* Once it has started, and so has connected. */
void host_link_serve(struct supervisor *supervisor);
