/* Frozen sandboxes: an operator lists them, and has each resumed or stopped. */
#pragma once

#include "approval/gateway/api/api_request.h"

api_handler freezes_list;
api_handler freezes_decide;
