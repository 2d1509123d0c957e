/* One client's transport, from accept to close, and the timer. It carries one stream, and ends with it. */
#pragma once

#include "proxy/core/stream.h"

/* Takes over an accepted, non-blocking socket. */
void connection_accept(struct proxy *proxy, int fd, const struct frontend *frontend);

/* Cuts every connection. New ones are refused until `is_frozen` is cleared. */
void connection_freeze_all(struct proxy *proxy);

/* Ends and closes every connection. */
void connection_close_all(struct proxy *proxy);
