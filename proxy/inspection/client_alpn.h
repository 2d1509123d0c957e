/* Chooses the version of HTTP for a client of an inspected host, from those that it offers (RFC 7301). */
#pragma once

#include <openssl/ssl.h>

/* It uses the application data of each connection. */
void client_alpn_set_up(SSL_CTX *context);
