/* The first message of the channel: all that a sidecar under the launcher is told. */
#pragma once

#include "proxy/process/options.h"

/* Both fill in `options` and a fresh policy. The second reads the line from standard input. */
MUST_USE bool setup_parse(struct slice line, struct options *options, struct policy *policy,
                          struct error *error);
MUST_USE bool setup_read(struct options *options, struct policy *policy, struct error *error);
