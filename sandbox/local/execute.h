/* The caller's side of a command in a local sandbox. */
#pragma once

#include "sandbox/backend.h"

/* A strings file, as init/protocol.h describes it. -1 with errno set. */
int execute_strings_file(struct words variables, struct words command);

int execute_locally(const json_t *record, const struct execution *execution);
