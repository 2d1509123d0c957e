/* A sidecar's report: all of its undecided requests, and whether its sandbox is frozen. */
#pragma once

#include "approval/gateway/api/api_request.h"

api_handler reports_put;
