/* Gives a running sandbox another policy. */
#pragma once

#include "sandbox/supervisor/context.h"

/* Notes what later reloads must keep to. */
void reload_start(struct supervisor *supervisor);

/* Takes the fields of `reload`. Once the policy has gone to the sidecar, returns those of the answer. */
json_t *reload_serve(struct supervisor *supervisor, const json_t *request, struct error *error);
