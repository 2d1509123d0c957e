/* What an operator can look at. */
#pragma once

#include "approval/gateway/errand.h"

errand_handler listings_gateway;
errand_handler listings_changes;
errand_handler listings_sandboxes;
errand_handler listings_requests;
errand_handler listings_request; /* the errand's subject is an id, or the start of one */
errand_handler listings_grants;
errand_handler listings_history;
