/* Enrols a sandbox under its token, and ends it. */
#pragma once

#include "approval/gateway/api/api_request.h"

api_handler sandboxes_enrol;
api_handler sandboxes_end;
