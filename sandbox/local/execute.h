/* Runs a command in a local sandbox, through its supervisor and its init. */
#pragma once

#include "sandbox/backend.h"

int execute_locally(const json_t *record, struct execution *execution);
