/* Decisions and revocations: how an operator makes them, and how a sidecar hears of them. */
#pragma once

#include "approval/gateway/api_request.h"

api_handler decisions_make;
api_handler decisions_revoke;
api_handler decisions_since;

/* Puts a decided request, given by `request_id` and `instance`, into its sidecar's next answer. */
void decisions_announce(struct gateway *gateway, const json_t *request);
