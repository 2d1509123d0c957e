/* A client that speaks HTTP/1: one request at a time, and without TLS only one. */
#pragma once

#include "proxy/inspection/client.h"

void client_http1_advance(struct client *client);
