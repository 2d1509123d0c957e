/* Frozen sandboxes: their supervisors report them, and a person has each resumed or stopped. */
#pragma once

#include "approval/gateway/api_request.h"

/* For a report's `frozen`, which may be absent. Returns its fault, or NULL. */
const char *freezes_check(const json_t *frozen);
void freezes_take(struct api_request *errand, const json_t *frozen);

/* The verdict that waits for this sandbox, or NULL. The caller frees it. */
json_t *freezes_verdict(struct api_request *errand);

api_handler freezes_list;
api_handler freezes_decide;
