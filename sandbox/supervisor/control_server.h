/* Answers the control socket. sandbox/control/control.h has the protocol. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Makes the socket. Clients wait in its queue until control_server_start. */
MUST_USE bool control_server_listen(struct supervisor *supervisor, struct error *error);
void control_server_start(struct supervisor *supervisor);

/* Makes the socket again if its file has been removed. */
void control_server_restore_socket(struct supervisor *supervisor);

/* Answers the clients whose sync the sidecar has confirmed. */
void control_server_confirm_syncs(struct supervisor *supervisor);

/* Tells the clients that wait for a sync that it will not come. */
void control_server_fail_syncs(struct supervisor *supervisor);

/* The same for those that have waited too long. */
void control_server_fail_late_syncs(struct supervisor *supervisor);

void control_server_close_all(struct supervisor *supervisor);
