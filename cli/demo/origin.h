/* The demo's web server, in its fake network. Over TLS it is an API that wants a key. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

#define ORIGIN_API "api.test"
#define ORIGIN_API_KEY "sk-demo-only-the-sidecar-knows-this"

/* Writes the authority that has signed its certificate to this file. It ends with this process. -1 on
 * failure. */
pid_t origin_start(const char *authority_path, struct error *error);
