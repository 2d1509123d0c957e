/* Sends requests to a sandbox's supervisor. */
#pragma once

#include "sandbox/control/control.h"
#include "sandbox/state.h"

/* Longer than anything that a supervisor waits for. */
#define CONTROL_ANSWER_TIMEOUT_MS 25000

/* Whether its supervisor speaks this version of the protocol. */
MUST_USE bool control_client_check_version(const struct sandbox_state *state, struct error *error);

/* -1 on failure. */
int control_client_connect(const struct sandbox_state *state, struct error *error);

/* Takes over `fields`, as control_send does. Returns the fields of `done`, which are the caller's, or NULL.
 */
json_t *control_client_call(const struct sandbox_state *state, enum control_type type, json_t *fields, int fd,
                            struct error *error);

/* For a request that has no fields, and whose failure needs no words. Returns as control_client_call does. */
json_t *control_client_ask(const struct sandbox_state *state, enum control_type type, int timeout_ms);

/* For CONTROL_DOWN and CONTROL_GATEWAY_STARTED, to a supervisor of any version. It does not wait. */
bool control_client_tell(const struct sandbox_state *state, enum control_type type);
