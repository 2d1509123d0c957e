/* Runs a command in a local sandbox, through its supervisor and its init. */
#pragma once

#include "sandbox/execution.h"

execution_backend execute_locally;
