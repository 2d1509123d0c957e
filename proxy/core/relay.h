/* Carries an allowed connection: a tunnel, or one plain request and its response. */
#pragma once

#include "proxy/core/connection.h"

/* Joins the flows to the origin. Until this call, no byte has a way to reach it. */
void relay_start(struct connection *conn);

void relay_advance(struct connection *conn);

/* The refusal that a request's body or a tunnel's stream has earned, if any. */
struct refusal relay_flow_fault(const struct flow *flow);
