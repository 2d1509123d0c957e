/* The gateway that a user has chosen for all their commands: by `postern login`, or by two variables. */
#pragma once

#include "approval/client/gateway_endpoint.h"

#define LOGIN_FORMAT_VERSION 1

/* After state_folder_open. Leaves both alone if either is set, or if there is no login. The texts are in the
 * arena. */
MUST_USE bool login_fill(const char **url, const char **token_file, struct error *error);

/* The state folder gets a copy of the token. */
MUST_USE bool login_save(const struct gateway_endpoint *gateway, struct error *error);

/* Returns whether there was one. */
bool login_forget(void);

/* What another command needs to reach this gateway, for a shell, with a space in front; or nothing. `url` may
 * be NULL. */
const char *login_flags_for(const char *url, const char *token_file);
