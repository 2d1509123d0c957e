/* Finds out who calls: by a token, or by the word of the sign-in proxy. */
#pragma once

#include "approval/gateway/api/api_request.h"

/* Notes what the head says, without the database. A reply of status 0 goes on. */
struct reply callers_read_head(struct api_request *call, const struct http_head *head);

/* In a transaction: fills the caller, or the sidecar's instance. False if the token is unknown. */
MUST_USE bool callers_identify(struct api_request *call);
