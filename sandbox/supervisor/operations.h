/* The supervisor's side of sandbox/control/operation.h: judges and logs each command and file call. */
#pragma once

#include "sandbox/supervisor/clients.h"

/* Takes the fields of `begin`. Returns CONTROL_DONE; or with the error set, CONTROL_BLOCKED or
 * CONTROL_FAILED. */
enum control_type operations_begin(struct supervisor *supervisor, struct operation_state *operation,
                                   const json_t *fields, struct error *error);

/* The same for the command that starts with the sandbox, before it does. */
MUST_USE bool operations_admit_background_command(struct supervisor *supervisor, struct error *error);

/* Logs a command's end, once. `fields` are those of `end`, or NULL if the client has vanished. */
void operations_end(struct supervisor *supervisor, struct operation_state *operation, const json_t *fields);
