/* The handlers of the routes in router.c. Each is in the file that its prefix names. */
#pragma once

#include "approval/gateway/api/api_request.h"

/* For sidecars. A report has all of a sandbox's undecided requests, and says whether it is frozen. */
api_handler reports_put;
api_handler decisions_poll;

/* For operators. */
api_handler sandboxes_enrol;
api_handler sandboxes_end;
api_handler decisions_make;
api_handler decisions_revoke;
api_handler freezes_list;
api_handler freezes_decide;
api_handler listings_gateway;
api_handler listings_changes;
api_handler listings_sandboxes;
api_handler listings_requests;
api_handler listings_request; /* by its id, or the start of it */
api_handler listings_grants;
api_handler listings_history;

/* Summarises the audit logs on the gateway's machine. Another thread reads them, one query at a time. */
api_handler activity_get;

/* Stops that thread early. The loop must then run. */
void activity_cancel(struct gateway *gateway);
