/* The front end of the proxy's own port: a CONNECT, or a plain request with an http:// URL, names the target.
 */
#pragma once

#include "proxy/core/stream.h"

extern const struct frontend http_proxy_frontend;
