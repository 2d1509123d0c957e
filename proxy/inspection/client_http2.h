/* A client that speaks HTTP/2. It is not offered CONNECT, so it opens its WebSockets in HTTP/1. */
#pragma once

#include "proxy/inspection/client.h"

/* Streams that a client may reset, beyond one for each that was answered. Then its connection ends. */
#define CLIENT_HTTP2_RESETS_MAX 1000

void client_http2_start(struct client *client);
void client_http2_advance(struct client *client);
