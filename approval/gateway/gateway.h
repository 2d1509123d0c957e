/* The gateway: it stores all of a user's requests and decisions, and serves its API and its page. */
#pragma once

#include "approval/gateway/gateway_state.h"

/* Serves until SIGTERM, SIGINT or SIGHUP, which the caller may have blocked. It closes the two sockets. */
void gateway_run(const struct gateway_options *options, struct database *database);
