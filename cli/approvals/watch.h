/* Puts each undecided request to the person at the terminal. */
#pragma once

#include "approval/client/gateway_endpoint.h"

/* `route` lists the requests. Returns the exit status when the person quits. */
int watch_run(const struct gateway_endpoint *remote, const char *route);
