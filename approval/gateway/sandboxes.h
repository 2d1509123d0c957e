/* The sandboxes that a gateway knows: their tokens, whether their sidecars are there, and their end. */
#pragma once

#include "approval/gateway/api_request.h"

api_handler sandboxes_enrol;
api_handler sandboxes_end;

/* Sets the errand's instance, if its token is a live sandbox's. */
bool sandboxes_identify(struct api_request *errand);

/* Cards are shown while their sidecar calls, or is held, and for a few seconds after. */
void sandboxes_note_presence(const struct api_request *errand, unsigned held_seconds);
void sandboxes_note_departure(const struct api_request *errand);

/* At the start: sidecars that were backing off need time to come back. */
void sandboxes_expect_all(struct gateway *gateway);

/* Notices the sandboxes that have gone, and prunes what is old. */
void sandboxes_sweep(struct gateway *gateway);
