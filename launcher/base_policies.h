/* Puts a policy under the base policies: this machine's, and those of this user's own gateway, of the login,
 * and of the sandbox's gateway. */
#pragma once

#include "approval/client/base_fetch.h"
#include "config/settings.h"

/* `gateway` is NULL for this user's own. Fills `fetched` with that one's. `settings` may be NULL. */
MUST_USE bool base_policies_apply(const struct gateway_endpoint *gateway, struct policy *policy,
                                  struct settings *settings, struct fetched_base *fetched,
                                  struct error *error);
