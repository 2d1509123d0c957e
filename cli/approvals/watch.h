/* Asks the person at the terminal about each undecided request. */
#pragma once

#include "approval/client/gateway_endpoint.h"

/* `route` lists the requests. Returns the exit status when the person quits. */
int watch_run(const struct gateway_endpoint *gateway, const char *route);
