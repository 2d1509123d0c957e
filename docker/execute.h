/* The caller's side of a command in a Docker sandbox. */
#pragma once

#include "sandbox/backend.h"

execution_backend execute_in_docker;
