/* Opens all that this user's gateway needs, and runs it in the foreground. */
#pragma once

#include "cli/gateway/arguments.h"

MUST_USE bool serve_gateway(struct gateway_arguments *arguments, struct error *error);
