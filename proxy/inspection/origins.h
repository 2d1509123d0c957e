/* The connections to inspected hosts: opened when they are needed, and shared within one destination. */
#pragma once

#include "proxy/inspection/exchange.h"

#define ORIGINS_IDLE_MAX 64
#define ORIGINS_IDLE_MS 30000

/* For a stream that is about to dial. If one of the addresses has a connection open, that becomes its route.
 */
bool origins_find_open(struct stream *stream, const struct checked_address *addresses, size_t count);

/* The stream's destination, with a user counted. It takes over the connection that the stream has dialled. */
struct destination *origins_join(struct stream *stream);

/* For an admitted exchange. It fails the exchange if there is no way. */
void origins_dispatch(struct exchange *exchange);

/* No connection that is open now takes another request. */
void origins_retire_all(struct proxy *proxy);

/* After every stream has ended. */
void origins_close_all(struct proxy *proxy);
