/* Turns the policy's limits, and the limit on descriptors, into those of the pool and the connection lists.
 */
#pragma once

#include "proxy/proxy.h"

/* Gives a notice if there are too few descriptors for the policy's connections. */
void capacity_set_limits(struct proxy *proxy);
