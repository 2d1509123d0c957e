/*
 * Opens a connection through the operator's upstream proxy. It is always a CONNECT, even for plain HTTP: that
 * proxy would otherwise choose the address, and its error pages can quote our credentials to the sandbox.
 */
#pragma once

#include "proxy/proxy.h"

struct upstream_dial;

/* With no addresses it asks for `host` by name, which must outlive the dial. NULL when memory runs out. */
struct upstream_dial *upstream_dial_new(struct proxy *proxy, const struct hostname *host,
                                        const struct checked_address *addresses, size_t count, uint16_t port,
                                        dial_callback *on_done, void *owner);

/* Calls back as a dial does, but perhaps before it returns. */
void upstream_dial_start(struct upstream_dial *tunnel);

/* For one that has not called back. Safe for NULL. */
void upstream_dial_cancel(struct upstream_dial *tunnel);
