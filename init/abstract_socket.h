#pragma once

/* An abstract socket is known only within its network namespace, and so can mark one. */

/* The mark of a namespace that `postern-init seal` has proved. */
#define SEALED_MARK "sealed"

/* Both return a datagram socket, or -1. */
int abstract_socket_bind(const char *name);
int abstract_socket_connect(const char *name);
