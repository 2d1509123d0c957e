/* From --listen to a bound socket. */
#pragma once

#include "base/error.h"
#include "net/socket_address.h"

/* A port on its own, or no text, means loopback. */
MUST_USE bool tcp_listen_parse(const char *flag, const char *text, uint16_t default_port,
                               union socket_address *address, struct error *error);

/* The same for one address, not all of the machine's, and a port that others can know. */
MUST_USE bool tcp_listen_parse_fixed(const char *flag, const char *text, union socket_address *address,
                                     struct error *error);

/* -1 with errno set. */
int tcp_listen_bind(const union socket_address *address);
