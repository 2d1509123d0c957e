/* Swaps the policy whole, and checks every open stream against the new one. */
#pragma once

#include "proxy/proxy.h"

/* Takes over `fresh`. */
void reload_apply(struct proxy *proxy, struct policy *fresh);
