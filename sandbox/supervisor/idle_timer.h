/* Ends a sandbox that nobody has used for its idle_timeout. Background work does not reset the timer. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Starts the wait afresh. */
void idle_timer_reset(struct supervisor *supervisor);

void idle_timer_enter(struct supervisor *supervisor);
void idle_timer_leave(struct supervisor *supervisor);

/* Follows the connections to published ports in the sidecar's records. */
void idle_timer_note(struct supervisor *supervisor, const json_t *record);
