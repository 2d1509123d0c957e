/* The first message of the channel: all that a sidecar under the launcher is told. */
#pragma once

#include "proxy/process/options.h"

/* Reads it from standard input into `options` and a fresh policy. */
MUST_USE bool setup_read(struct options *options, struct policy *policy, struct error *error);
