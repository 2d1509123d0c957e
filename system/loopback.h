/* Servers on 127.0.0.1. */
#pragma once

#include <stdint.h>

/* `type` is SOCK_STREAM or SOCK_DGRAM. An earlier server's closed connections do not stand in the way. -1
 * with errno set. */
int loopback_listen(int type, uint16_t port);
