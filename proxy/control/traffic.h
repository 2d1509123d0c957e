/* What a gateway's Sandboxes view shows of a sidecar, and what its Stop does to one that runs alone. */
#pragma once

#include "proxy/proxy.h"

/* The API's `traffic`, or NULL. */
json_t *traffic_describe(const struct approvals *approvals);

/* For good. Safe to repeat. */
void traffic_cut_off(struct approvals *approvals, const char *by);
