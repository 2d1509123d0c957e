/* A sandbox's secrets on the host: where their values come from, and the ways by which one could get inside.
 */
#pragma once

#include "sandbox/spec.h"

/*
 * Takes their variables out of this process's environment, which /proc shows and children inherit, and hides
 * its memory. With `keeps_variables` they can still be looked up, for a later sandbox.
 */
void secrets_hide(const struct secrets *secrets, bool keeps_variables);

/*
 * In the supervisor, at the start and at a reload: reads the files, runs the commands, and chooses
 * placeholders. It fails if the sandbox could see a value, or change a command.
 */
MUST_USE bool secrets_fetch(struct secrets *secrets, const struct spec *spec, int timeout_ms,
                            struct error *error);

/* Fails if a value that is known already is in one of the texts. `what` names them. */
MUST_USE bool secrets_check_absent(const struct secrets *secrets, struct string_list texts, const char *what,
                                   struct error *error);
