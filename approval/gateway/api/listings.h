/* The routes with which an operator reads the gateway's state. */
#pragma once

#include "approval/gateway/api/api_request.h"

api_handler listings_gateway;
api_handler listings_changes;
api_handler listings_sandboxes;
api_handler listings_requests;
api_handler listings_request; /* by its id, or the start of it */
api_handler listings_grants;
api_handler listings_history;
