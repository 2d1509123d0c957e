/*
 * Every check that an inspected request must pass, in order:
 *
 *     the log, overrides, the host's rules, credentials, a person's approval, the upload limit
 */
#pragma once

#include "proxy/inspection/exchange.h"

/* Refuses it, asks a person, or gives it to an origin. The client's side has checked its form and its host.
 */
void screening_begin(struct exchange *exchange);

/* After a reload. It may free the exchange. */
void screening_again(struct exchange *exchange);

/* Cuts it if this grant has allowed it; NULL stands for all. It may free the exchange. */
void screening_revoke(struct exchange *exchange, const struct request_id *grant);
