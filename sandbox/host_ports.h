#pragma once

#include "sandbox/spec.h"

/* The ports of the host's loopback, as far as a sandbox may reach them. */

/* What of Postern's own has this port, as a noun in the arena; or NULL. Such a port is never given to a
 * sandbox. */
const char *host_ports_find_owner(const struct spec *spec, uint16_t port);

/* Fails if one of the spec's host ports has such an owner. */
MUST_USE bool host_ports_check(const struct spec *spec, struct error *error);

/* Whether a server of the host listens where a host port would lead. It connects to nothing. */
bool host_ports_is_listening(uint16_t port);

/* A non-blocking socket that is connected, or soon will be; or -1 with errno set. */
int host_ports_connect(uint16_t port);

/* The port at the end of ADDRESS:PORT or of such a URL; or 0. */
uint16_t host_ports_port_of(const char *address);
