/* Ends a sandbox that nobody has used for its idle_timeout. What it does by itself is no use. */
#pragma once

#include "sandbox/supervisor/supervision.h"

/* Starts the wait afresh. */
void idleness_reset(struct supervisor *supervisor);

void idleness_enter(struct supervisor *supervisor);
void idleness_leave(struct supervisor *supervisor);

/* Follows the connections to published ports in the sidecar's records. */
void idleness_note(struct supervisor *supervisor, const json_t *record);
