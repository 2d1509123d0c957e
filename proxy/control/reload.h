/* Swaps the policy whole, and checks every open stream against the new one. */
#pragma once

#include "proxy/proxy.h"

/* Whether the proxy has all that the policy needs: an authority, and each secret's value and placeholder. */
MUST_USE bool reload_can_enforce(const struct proxy *proxy, const struct policy *policy, struct error *error);

/* Takes over `fresh`, even if the proxy cannot enforce it. */
MUST_USE bool reload_apply(struct proxy *proxy, struct policy *fresh, struct error *error);
