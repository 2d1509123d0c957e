/*
 * Every check that a connection must pass, in order:
 *
 *     head, name, policy, resolve, addresses, dial, (CONNECT: 200, then hello or inner head), record
 */
#pragma once

#include "proxy/core/connection.h"

/* For the states that read from the client. The other steps follow from their own callbacks. */
void admission_read(struct connection *conn);

/* The last step: writes the record, and then starts the relay. */
void admission_allow(struct connection *conn);

/* Acts on the policy's verdict about a request that has been read: refuses it, asks a person, or goes on. */
void admission_follow(struct connection *conn, struct verdict verdict);

/* After a reload: whether the address that it has reached is still one that it may. */
MUST_USE struct refusal admission_check_origin(struct connection *conn);

/* Has its upload counted under what let it through, if there is a limit. False when memory runs out. */
MUST_USE bool admission_attach_meter(struct connection *conn);

/* Goes on with a request that a rule, a service or a grant has allowed. */
void admission_resolve(struct connection *conn, struct allowed_name name);
