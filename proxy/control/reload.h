/* Swaps the policy whole, and holds every open connection against the new one. */
#pragma once

#include "proxy/proxy.h"

/* Takes over `fresh`. */
void reload_apply(struct proxy *proxy, struct policy *fresh);

/* Reads the file and the flags again. If they are wrong it says so, and the policy stays. */
void reload_from_source(struct proxy *proxy, const struct options *options);
