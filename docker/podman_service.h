/*
 * Podman has no daemon. So each Postern process that needs its API starts `podman system service`, which ends
 * by itself once nobody has used it for a while. No sandbox then depends on a service that another has
 * started.
 */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

/* Starts the service if it has to. Returns a connection to it, or -1. */
int podman_service_connect(const char *program, struct string_list environment, struct error *error);
