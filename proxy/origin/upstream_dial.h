/*
 * Opens a connection through the operator's upstream proxy. It is always a CONNECT, even for plain HTTP: that
 * proxy would otherwise choose the address, and its error pages can quote our credentials to the sandbox.
 */
#pragma once

#include "proxy/origin/dial.h"

struct chain;
struct connection;

/* With no addresses it asks for the connection's host by name. NULL when memory runs out. */
struct chain *chain_new(struct connection *conn, const struct checked_address *addresses, size_t count,
                        dial_callback *on_done);

/* Calls back as a dial does, but perhaps before it returns. */
void chain_start(struct chain *chain);

/* For a chain that has not called back. Safe for NULL. */
void chain_cancel(struct chain *chain);
