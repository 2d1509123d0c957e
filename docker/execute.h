/* The caller's side of a command in a Docker sandbox. */
#pragma once

#include "sandbox/backend.h"

int execute_in_docker(const json_t *record, struct execution *execution);
