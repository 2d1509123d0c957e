/* Decisions and revocations: an operator makes them, and a sidecar polls for them. */
#pragma once

#include "approval/gateway/api/api_request.h"

api_handler decisions_make;
api_handler decisions_revoke;
api_handler decisions_poll;
