/* Turns the policy's limits, and the limit on descriptors, into those of the pool and the rosters. */
#pragma once

#include "proxy/proxy.h"

/* Says so if there are too few descriptors for the policy's connections. */
void capacity_share_out(struct proxy *proxy);
