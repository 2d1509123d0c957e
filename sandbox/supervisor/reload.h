/* Gives a running sandbox another policy. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Takes the fields of `reload`. Once the policy has gone to the sidecar, returns those of the answer. */
json_t *reload_serve(struct supervisor *supervisor, const json_t *request, struct error *error);
