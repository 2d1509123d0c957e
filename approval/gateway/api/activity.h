/* A summary of the audit logs on the gateway's machine. Another thread reads them, one query at a time. */
#pragma once

#include "approval/gateway/api/api_request.h"

api_handler activity_get;

/* Stops that thread early. The loop must then run. */
void activity_cancel(struct gateway *gateway);
