/*
 * Every check that a connection must pass, in order:
 *
 *     head, name, policy, resolve, addresses, dial, (CONNECT: 200, then hello or inner head), record
 */
#pragma once

#include "proxy/connection.h"

/* For the states that read from the client. The other steps follow from their own callbacks. */
void admission_read(struct connection *conn);

/* The last step: writes the record, and then starts the relay. */
void admission_allow(struct connection *conn);

/* Goes on with a request whose name a rule or a grant has allowed. */
void admission_resolve(struct connection *conn, struct allowed_name name);
