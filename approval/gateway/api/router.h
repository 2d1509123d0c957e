/* Checks a call's origin and token, runs its handler in a transaction, and answers or holds it. */
#pragma once

#include "approval/gateway/gateway_state.h"

extern const struct server_hooks router_hooks;

/* Every transaction of a running gateway starts with this. */
void router_begin(struct gateway *gateway, enum durability durability);

/* Ends a transaction outside any call, and answers the held calls that it concerns. */
void router_commit(struct gateway *gateway);
