/* A sidecar's list of undecided requests, which becomes its sandbox's cards. */
#pragma once

#include "approval/gateway/api_request.h"

api_handler reports_take;
