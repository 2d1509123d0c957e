/* What an operator can look at. */
#pragma once

#include "approval/gateway/api_request.h"

api_handler listings_gateway;
api_handler listings_changes;
api_handler listings_sandboxes;
api_handler listings_requests;
api_handler listings_request; /* the errand's subject is an id, or the start of one */
api_handler listings_grants;
api_handler listings_history;
