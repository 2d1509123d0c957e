/* The page's files, which are built into the program. They hold no secret, so they need no token. */
#pragma once

#include "approval/gateway/server.h"

/* Returns whether the request was for one of them. */
bool page_serve(struct exchange *exchange, const struct http_request *request);
