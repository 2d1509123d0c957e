/* Answers the control socket. sandbox/control/control.h has the protocol. */
#pragma once

#include "sandbox/supervisor/context.h"

void control_server_accept(uv_poll_t *poll, int status, int events);

/* Answers the clients whose sync the sidecar has confirmed. */
void control_server_confirm_syncs(struct supervisor *supervisor);

/* Tells the clients that wait for a sync that it will not come. */
void control_server_fail_syncs(struct supervisor *supervisor);

void control_server_close_all(struct supervisor *supervisor);
