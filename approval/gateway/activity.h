/* What the logs on the gateway's machine say. Another thread reads them, for one caller at a time. */
#pragma once

#include "approval/gateway/api_request.h"

api_handler activity_ask;

/* Has the reading stop early. The loop must then run. */
void activity_cancel(struct gateway *gateway);
