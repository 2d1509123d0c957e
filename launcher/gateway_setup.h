/* Connects sandboxes with the gateway that asks a person about their requests. */
#pragma once

#include "sandbox/spec.h"

/* For a sandbox that is about to start: finds its gateway, or on a terminal starts this user's own. */
MUST_USE bool gateway_setup_attach(struct spec *spec, struct error *error);

/* Tells the sandboxes that run already that this user's gateway has started. */
void gateway_setup_announce(void);
