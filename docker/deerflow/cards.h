/*
 * Makes one sidecar serve DeerFlow's cards. The sidecar has one request or grant for each host and port.
 * DeerFlow can have several cards for them, and each takes an answer of its own.
 */
#pragma once

#include "docker/deerflow/link.h"

/* Has the sidecar forget the stale requests. Returns the milliseconds until the next, or -1 for none. */
int cards_withdraw_stale(struct channel_link *link);

/* For a request that will get no card. */
MUST_USE bool cards_drop(struct channel_link *link, struct request *request, const char *by);

/* For an undecided request. Returns once the decision is in force and in the log. */
MUST_USE bool cards_decide(struct channel_link *link, struct decision decision);
