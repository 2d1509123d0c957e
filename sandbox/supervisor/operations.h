/* The supervisor's side of sandbox/control/operation.h: judges and logs each command and file call. */
#pragma once

#include "sandbox/control/control.h"
#include "sandbox/supervisor/context.h"

struct admission {
    enum control_type answer; /* CONTROL_DONE; or with the error set, CONTROL_BLOCKED or CONTROL_FAILED */
    uint64_t command;         /* its number in this sandbox; 0 for a file call */
};

/* Takes the fields of `begin`. */
struct admission operations_admit(struct supervisor *supervisor, const json_t *fields, struct error *error);

/* The same for the command that starts with the sandbox, before it does. */
MUST_USE bool operations_admit_background_command(struct supervisor *supervisor, struct error *error);
