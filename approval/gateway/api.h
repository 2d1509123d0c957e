/* From a request to its handler: where it comes from, whose token it shows, and when it is answered. */
#pragma once

#include "approval/gateway/api_request.h"

extern const struct server_hooks api_hooks;

/* Ends a transaction outside any call, and wakes the held calls that it concerns. */
void api_commit(struct gateway *gateway);

/* Runs a handler again for each call that it has had held. */
void api_serve_again(struct gateway *gateway, api_handler *handle);
